#!/bin/sh
# Prints the C source of the table in assets.h. The assembler reads the files themselves; their
# checksums are the ETags, and make the source change whenever a file does.
#
# Usage: embed.sh FILE...
set -eu

echo '#include "server/http/assets.h"'
rows=''
count=0
for file; do
	case $file in
	*.html) type='text/html; charset=utf-8' ;;
	*.js) type='text/javascript; charset=utf-8' ;;
	*.css) type='text/css; charset=utf-8' ;;
	*.svg) type='image/svg+xml' ;;
	*.woff2) type='font/woff2' ;;
	*.txt) type='text/plain; charset=utf-8' ;;
	*) echo "embed.sh: no media type is known for $file" >&2 && exit 1 ;;
	esac
	count=$((count + 1))
	sum=$(sha256sum <"$file" | cut -c 1-16)
	# Global, as link-time optimisation may move the table away from the assembly.
	start=fp_asset_start$count
	end=fp_asset_end$count
	cat <<-END
		__asm__(".pushsection .rodata; .globl $start, $end;"
			"$start: .incbin \\"$file\\"; $end: .popsection");
		extern const uint8_t ${start}[], ${end}[];
	END
	rows="$rows{\"${file##*/}\", \"$type\", \"W/\\\"$sum\\\"\", $start, $end}, "
done
printf 'const struct fp_asset fp_assets[] = {%s{0}};\n' "$rows"
