<?php
// Parses part of PHP-Parser's own source, resolves its names and prints it again.

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'PhpParser/autoload.php';

// Debian 12 has PHP-Parser 4, and Debian 13 has 5. Both take this.
$parser = new PhpParser\Parser\Php7(new PhpParser\Lexer\Emulative());
$traverser = new PhpParser\NodeTraverser();
$traverser->addVisitor(new PhpParser\NodeVisitor\NameResolver());
$printer = new PhpParser\PrettyPrinter\Standard();

foreach (['PrettyPrinter/Standard.php', 'NodeTraverser.php', 'Lexer.php'] as $file) {
    $statements = $parser->parse(file_get_contents("/usr/share/php/PhpParser/$file"));
    echo md5($printer->prettyPrintFile($traverser->traverse($statements))), "\n";
}
