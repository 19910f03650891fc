<?php
// Has Composer's solver choose versions among 40 made-up packages that depend on one another.

use Composer\DependencyResolver\{DefaultPolicy, PoolOptimizer, Request, Solver};
use Composer\IO\NullIO;
use Composer\Package\Loader\ArrayLoader;
use Composer\Repository\{ArrayRepository, RepositorySet};
use Composer\Semver\Constraint\MatchAllConstraint;

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Composer/autoload.php';

const PACKAGES = 40;
$loader = new ArrayLoader();
$repository = new ArrayRepository();
for ($package = 0; $package < PACKAGES; $package++) {
    for ($version = 0; $version < 12; $version++) {
        $requires = [];
        foreach ([$package + 1, $package + 3, $package + 7] as $needed) {
            if ($needed < PACKAGES) {
                $requires["demo/p$needed"] = sprintf('^1.%d || ^%d.0', $version % 4, 2 + $needed % 2);
            }
        }
        $repository->addPackage($loader->load([
            'name' => "demo/p$package",
            'version' => sprintf('%d.%d.0', 1 + intdiv($version, 4), $version % 4),
            'require' => $requires,
        ]));
    }
}

$repositories = new RepositorySet();
$repositories->addRepository($repository);
$request = new Request();
$request->requireName('demo/p0', new MatchAllConstraint());
$policy = new DefaultPolicy();
$pool = $repositories->createPool($request, new NullIO(), null, new PoolOptimizer($policy));
echo implode("\n", (new Solver($policy, $pool, new NullIO()))->solve($request)->getOperations());
