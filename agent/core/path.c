#include "agent/core/path.h"

#include <string.h>

#define PLACEHOLDER "{id}"
#define LONGEST_SEGMENT 48
#define LONGEST_WORD 19
#define LONGEST_WORD_WITH_DIGITS 8
#define MOST_DIGITS 3
#define SHORTEST_HASH 8
#define LONGEST_HOST 260

static const char methods[] =
	" GET POST PUT PATCH DELETE HEAD OPTIONS CONNECT TRACE QUERY PURGE BAN "
	"COPY LOCK MKCALENDAR MKCOL MOVE PROPFIND PROPPATCH REPORT SEARCH UNLOCK ";
static const char extensions[] =
	" php html htm json xml txt csv pdf zip gz js css map rss atom ics "
	"png jpg jpeg gif webp avif svg ico mp3 mp4 woff2 ";
static const char page_parameters[] =
	" page paged offset skip start cursor after before since_id "
	"starting_after pageToken page_token next_token continue marker ";
static const char loopback_hosts[] = " localhost 127.0.0.1 [::1] ";

static bool is_ascii_alphanumeric(uint8_t c)
{
	return c < 0x80 && fp_is_alphanumeric(c);
}

static bool is_separator(uint8_t c)
{
	return c == '-' || c == '_' || c == '.';
}

const char *fp_path_plain_method(const char *method)
{
	return fp_word_is_listed(methods, fp_bytes_of(method)) ? method : "OTHER";
}

static const char *after_scheme(const char *url)
{
	const char *end = url + strcspn(url, ":/?#");

	return strncmp(end, "://", 3) == 0 ? end + 3 : url;
}

struct fp_bytes fp_path_of(const char *target)
{
	const char *host = after_scheme(target);
	const char *path = host != target ? host + strcspn(host, "/?#") : target;

	return (struct fp_bytes){(const uint8_t *)path, strcspn(path, "?#")};
}

/* Such as v2 or v1.10. */
static bool is_version(struct fp_bytes text)
{
	size_t run = 0;

	for (size_t i = 1; i < text.size; i++) {
		run = fp_is_digit(text.data[i]) ? run + 1 : 0;
		if (run > 2 || (run == 0 && (text.data[i] != '.' || i == 1))) {
			return false;
		}
	}
	return run > 0 && text.size <= 6 && *text.data == 'v';
}

/* Such as cart, getUserProfile, 2fa or i18n; not aZkQpLx, deadbeef or 42. */
static bool is_word(const uint8_t *text, size_t size)
{
	size_t digits = 0;
	size_t numbers = 0;
	size_t humps = 0;
	size_t hex = 0;
	size_t vowels = 0;

	for (size_t i = 0; i < size; i++) {
		if (!is_ascii_alphanumeric(text[i])) {
			return false;
		}
		digits += fp_is_digit(text[i]);
		numbers += fp_is_digit(text[i]) && (i == 0 || !fp_is_digit(text[i - 1]));
		humps += i > 0 && fp_is_upper(text[i]);
		hex += fp_is_digit(text[i]) || (text[i] | 0x20) <= 'f';
		vowels += strchr("aeiouy", text[i] | 0x20) != NULL;
	}
	if (digits > 0) {
		return numbers == 1 && digits <= MOST_DIGITS && digits < size &&
		       size <= LONGEST_WORD_WITH_DIGITS && humps == 0;
	}
	if (size >= SHORTEST_HASH && (hex == size || vowels * 9 < size)) {
		return false;
	}
	return (size <= 4 || humps * 4 < size) && size <= LONGEST_WORD + 3 * humps;
}

/* Code also spells secrets, such as the key in a webhook's URL, and those don't look like words. */
static bool looks_like_words(struct fp_bytes text)
{
	if (text.size > LONGEST_SEGMENT) {
		return false;
	}
	if (is_version(text)) {
		return true;
	}
	for (size_t start = 0, end = 0; end <= text.size; end++) {
		if (end == text.size || is_separator(text.data[end])) {
			if (!is_word(text.data + start, end - start)) {
				return false;
			}
			start = end + 1;
		}
	}
	return true;
}

/* The size of a usual ending such as ".png", or 0. */
static size_t extension_size(struct fp_bytes segment)
{
	const uint8_t *dot = memrchr(segment.data, '.', segment.size);
	const uint8_t *end = segment.data + segment.size;

	return dot != NULL && fp_word_is_listed(extensions, fp_bytes_between(dot + 1, end))
	               ? (size_t)(end - dot)
	               : 0;
}

static bool is_own(struct fp_bytes segment, struct fp_vocabulary *vocabulary)
{
	const struct fp_bytes stem = {segment.data, segment.size - extension_size(segment)};
	const uint32_t words[] = {fp_word_hash(FP_WORD_WHOLE, segment),
	                          fp_word_hash(FP_WORD_WHOLE, stem)};

	return fp_vocabulary_has_any(vocabulary, words, stem.size < segment.size ? 2 : 1);
}

/* A pattern's segment may also have punctuation, as in `@me` or `news[`. */
static bool is_own_pattern(struct fp_bytes segment, struct fp_vocabulary *vocabulary)
{
	if (memchr(segment.data, '{', segment.size) != NULL) {
		return true;
	}
	for (size_t start = 0, end = 0; end <= segment.size; end++) {
		if (end == segment.size ||
		    !(fp_is_alphanumeric(segment.data[end]) || is_separator(segment.data[end]))) {
			if (end > start &&
			    !is_own((struct fp_bytes){segment.data + start, end - start},
			            vocabulary)) {
				return false;
			}
			start = end + 1;
		}
	}
	return true;
}

static void write_segments(struct fp_buffer *out, struct fp_bytes path, bool is_pattern,
                           struct fp_vocabulary *vocabulary)
{
	const uint8_t *end = path.data + path.size;

	for (const uint8_t *at = path.data; at < end;) {
		const uint8_t *slash = memchr(at, '/', (size_t)(end - at));
		const struct fp_bytes segment = fp_bytes_between(at, slash != NULL ? slash : end);
		const size_t with_slash = segment.size + (slash != NULL);
		bool is_kept = is_pattern ? is_own_pattern(segment, vocabulary)
		                          : segment.size == 0 || (looks_like_words(segment) &&
		                                                  is_own(segment, vocabulary));
		const char *placeholder = is_kept ? "" : PLACEHOLDER;
		size_t hidden = is_kept ? 0 : segment.size - extension_size(segment);
		if (out->size + strlen(placeholder) + with_slash - hidden > out->capacity) {
			return;
		}
		fp_write_text(out, placeholder);
		fp_write(out, at + hidden, with_slash - hidden);
		at += with_slash;
	}
}

void fp_path_write_template(struct fp_buffer *out, struct fp_bytes path,
                            struct fp_vocabulary *vocabulary)
{
	write_segments(out, path, false, vocabulary);
}

void fp_path_write_pattern(struct fp_buffer *out, const char *pattern,
                           struct fp_vocabulary *vocabulary)
{
	write_segments(out, fp_bytes_of(pattern), true, vocabulary);
}

static bool is_host(const char *text, size_t size, const char *colon)
{
	for (size_t i = 0; i < size; i++) {
		bool in_port = colon != NULL && text + i > colon;
		bool in_name = is_ascii_alphanumeric(text[i]) || is_separator(text[i]) ||
		               strchr(*text == '[' ? "[]:" : "", text[i]) != NULL;
		if (!fp_is_digit(text[i]) && text + i != colon && (in_port || !in_name)) {
			return false;
		}
	}
	return size <= LONGEST_HOST;
}

static bool is_own_address(struct fp_bytes text, struct fp_vocabulary *vocabulary)
{
	const uint32_t words[] = {fp_word_hash(FP_WORD_WHOLE, text),
	                          fp_word_hash(FP_WORD_ADDRESS, text)};

	return fp_vocabulary_has_any(vocabulary, words, FP_COUNT_OF(words));
}

/* Writes the longest end of the name that is the application's, if it has two labels or more. */
static bool write_host_name(struct fp_buffer *out, struct fp_bytes name,
                            struct fp_vocabulary *vocabulary)
{
	const uint8_t *end = name.data + name.size;
	const uint8_t *last_dot = memrchr(name.data, '.', name.size);

	if (fp_word_is_listed(loopback_hosts, name) || is_own_address(name, vocabulary)) {
		fp_write(out, name.data, name.size);
		return true;
	}
	fp_write_text(out, "{host}");
	/* The end of an IP address names nothing. */
	for (const uint8_t *at = name.data; last_dot && at < last_dot && !fp_is_digit(end[-1]);
	     at++) {
		if (*at == '.' && is_own_address(fp_bytes_between(at, end), vocabulary)) {
			fp_write(out, at, (size_t)(end - at));
			return true;
		}
	}
	return false;
}

bool fp_path_write_host(struct fp_buffer *out, struct fp_bytes host,
                        struct fp_vocabulary *vocabulary)
{
	const char *text = (const char *)host.data;
	const char *end = text + host.size;
	const char *colon = end[-1] == ']' ? NULL : memrchr(text, ':', host.size);

	if (!is_host(text, host.size, colon)) {
		fp_write_text(out, "{invalid}");
		return false;
	}
	if (write_host_name(out, fp_bytes_between(text, colon != NULL ? colon : end), vocabulary) &&
	    colon != NULL) {
		if (is_own_address(fp_bytes_between(colon + 1, end), vocabulary)) {
			fp_write(out, colon, (size_t)(end - colon));
		} else {
			fp_write_text(out, ":{port}");
		}
	}
	return true;
}

void fp_path_write_request(struct fp_buffer *out, const char *method, const char *url,
                           struct fp_vocabulary *vocabulary)
{
	const char *host = after_scheme(url);
	const char *path = host + strcspn(host, "/?#");
	const char *at = memrchr(host, '@', (size_t)(path - host));

	if (method != NULL) {
		fp_write_text(out, fp_path_plain_method(method));
		fp_write_u8(out, ' ');
	}
	host = at != NULL ? at + 1 : host;
	/* A slash in a password makes its start look like the host, and its end like a path. */
	if (host < path && !fp_path_write_host(out, fp_bytes_between(host, path), vocabulary)) {
		return;
	}
	if (*path != '/') {
		fp_write_u8(out, '/');
		return;
	}
	fp_path_write_template(out, fp_path_of(path), vocabulary);
}

bool fp_path_is_later_page(const char *url)
{
	for (const char *at = url + strcspn(url, "?#"); *at == '?' || *at == '&';) {
		const char *name = at + 1;
		const char *equals = name + strcspn(name, "=&#");
		at = equals + strcspn(equals, "&#");
		if (*equals == '=' &&
		    fp_word_is_listed(page_parameters, fp_bytes_between(name, equals)) &&
		    !fp_word_is_listed("  0 1 ", fp_bytes_between(equals + 1, at))) {
			return true;
		}
	}
	return false;
}

bool fp_path_is_own_program(struct fp_bytes name, struct fp_vocabulary *vocabulary)
{
	/* A command is often one literal, such as "git log -1", whose words are parts. */
	const uint32_t words[] = {fp_word_hash(FP_WORD_WHOLE, name),
	                          fp_word_hash(FP_WORD_PART, name)};

	for (size_t i = 0; i < name.size; i++) {
		if (!is_ascii_alphanumeric(name.data[i]) && !is_separator(name.data[i])) {
			return false;
		}
	}
	return name.size > 0 && name.size <= LONGEST_SEGMENT &&
	       fp_vocabulary_has_any(vocabulary, words, FP_COUNT_OF(words));
}
