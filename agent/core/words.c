#include "agent/core/words.h"

#include <string.h>

#include "agent/core/random.h"

#define FNV_PRIME 0x100000001b3ULL
#define LONGEST_WORD 255
#define VAR_EXPORT_OPENING "array (\n"

struct scanner {
	struct fp_word_list *list;
	const uint8_t *at, *end;
	bool is_configuration;
	bool is_data;
	bool has_code;       /* a name or keyword has been read */
	bool in_declaration; /* after a keyword such as `function` or `private` */
	bool in_export;      /* in a statement that var_export() wrote */
};

static bool is_in_name(uint8_t c)
{
	return fp_is_alphanumeric(c) || c == '_';
}

static bool is_in_whole(uint8_t c)
{
	return is_in_name(c) || c == '-' || c == '.';
}

static inline const uint8_t *skip(const uint8_t *at, const uint8_t *end, bool (*is_in)(uint8_t))
{
	while (at < end && is_in(*at)) {
		at++;
	}
	return at;
}

bool fp_word_is_listed(const char *list, struct fp_bytes word)
{
	for (const char *end; (end = strchr(list + 1, ' ')) != NULL; list = end) {
		if ((size_t)(end - list - 1) == word.size &&
		    memcmp(list + 1, word.data, word.size) == 0) {
			return true;
		}
	}
	return false;
}

uint32_t fp_word_hash(enum fp_word_kind kind, struct fp_bytes word)
{
	uint64_t hash = (uint64_t)(kind + 1) << 32;

	/* A dot at either end joins the word to text that is added at run time. */
	for (; word.size > 0 && *word.data == '.'; word.size--) {
		word.data++;
	}
	while (word.size > 0 && word.data[word.size - 1] == '.') {
		word.size--;
	}
	for (size_t i = 0; i < word.size; i++) {
		uint8_t c = word.data[i];
		if (c != '-' && c != '_') {
			hash = (hash ^ (fp_is_upper(c) ? c | 0x20 : c)) * FNV_PRIME;
		}
	}
	uint32_t folded = (uint32_t)fp_random_mix(hash);
	return folded + (folded == 0);
}

static inline void add(struct fp_word_list *list, enum fp_word_kind kind, struct fp_bytes word)
{
	uint32_t hash = fp_word_hash(kind, word);
	uint32_t *recent = &list->recent[hash % FP_COUNT_OF(list->recent)];

	if (*recent != hash && list->count < list->capacity) {
		list->words[list->count++] = *recent = hash;
	}
}

static bool is_hump(const uint8_t *at)
{
	return fp_is_upper(*at) && !fp_is_upper(at[-1]);
}

static void add_with_parts(struct fp_word_list *list, struct fp_bytes word, bool is_whole)
{
	const uint8_t *end = word.data + word.size;

	if (word.size > LONGEST_WORD) {
		return;
	}
	if (is_whole) {
		add(list, FP_WORD_WHOLE, word);
	}
	for (const uint8_t *at = word.data; at < end; at += at < end) {
		struct fp_bytes part = fp_bytes_between(at, skip(at, end, fp_is_alphanumeric));
		if (part.size > 1 && (!is_whole || part.size < word.size)) {
			add(list, FP_WORD_PART, part);
		}
		at += part.size;
	}
}

/* An ORM names the column created_at after the property createdAt. */
static void add_name(struct fp_word_list *list, struct fp_bytes name, bool is_declared)
{
	const uint8_t *end = name.data + name.size;
	const uint8_t *last = name.data;

	add(list, FP_WORD_WHOLE, name);
	for (const uint8_t *at = name.data + 1; at < end; at++) {
		if (*at == '_' || is_hump(at)) {
			add(list, FP_WORD_PART, fp_bytes_between(last, at));
			last = at;
		}
	}
	if (last > name.data) {
		add(list, FP_WORD_PART, fp_bytes_between(last, end));
	}
	/* Routers take /user-profile to UserProfileController, or /show to showAction. */
	if (last > name.data && is_declared) {
		add(list, FP_WORD_WHOLE, fp_bytes_between(name.data, last));
	}
}

static void add_words(struct fp_word_list *list, struct fp_bytes text, bool interpolates,
                      bool are_whole)
{
	const uint8_t *end = text.data + text.size;

	for (const uint8_t *at = text.data; at < end;) {
		const uint8_t *start = at;
		at = skip(at, end, is_in_whole);
		if (at > start) {
			bool is_in_path =
				(start > text.data && start[-1] == '/') || (at < end && *at == '/');
			const struct fp_bytes word = fp_bytes_between(start, at);
			add_with_parts(list, word, are_whole || is_in_path);
			/* It may be a command, as in 'ssh-keygen -t rsa'. */
			if (start == text.data && !are_whole) {
				add(list, FP_WORD_PART, word);
			}
		} else if (interpolates && *at == '$') {
			at = skip(at + 1, end, is_in_name);
		} else {
			bool is_escape = interpolates && *at == '\\' && at + 1 < end &&
			                 strchr("nrt\\", at[1]) != NULL;
			at += 1 + is_escape;
		}
	}
}

static void add_literal(struct fp_word_list *list, struct fp_bytes text, bool interpolates)
{
	add_words(list, text, interpolates, memchr(text.data, ' ', text.size) == NULL);
}

void fp_words_of_list(struct fp_word_list *list, struct fp_bytes text, enum fp_word_kind kind)
{
	add_words(list, text, false, kind == FP_WORD_WHOLE);
}

static inline bool is_at(const struct scanner *scanner, const char *text)
{
	return (size_t)(scanner->end - scanner->at) >= strlen(text) &&
	       memcmp(scanner->at, text, strlen(text)) == 0;
}

/* Moves past the next `text`, or to the end. It looks for the last byte, which is the rarer. */
static inline void skip_past(struct scanner *scanner, const char *text)
{
	const size_t before = strlen(text) - 1;
	const uint8_t *start = scanner->at;
	const uint8_t *found;

	while ((found = memchr(scanner->at, text[before], (size_t)(scanner->end - scanner->at)))) {
		scanner->at = found + 1;
		if ((size_t)(found - start) >= before &&
		    memcmp(found - before, text, before) == 0) {
			return;
		}
	}
	scanner->at = scanner->end;
}

static void skip_to_code(struct scanner *scanner)
{
	skip_past(scanner, "<?");
	scanner->at += is_at(scanner, "php") ? strlen("php") : 0;
}

static void skip_line_comment(struct scanner *scanner)
{
	while (scanner->at < scanner->end && *scanner->at != '\n' && !is_at(scanner, "?>")) {
		scanner->at++;
	}
}

static void read_string(struct scanner *scanner, uint8_t quote)
{
	const uint8_t *start = scanner->at;
	const uint8_t *at = start;

	while (at < scanner->end && *at != quote) {
		at += *at == '\\' && at + 1 < scanner->end ? 2 : 1;
	}
	if (!scanner->in_export) {
		add_literal(scanner->list, fp_bytes_between(start, at), quote != '\'');
	}
	scanner->at = at + (at < scanner->end);
}

static bool is_blank(uint8_t c)
{
	return c == ' ' || c == '\t';
}

/* Just after `<<<`. */
static void read_heredoc(struct scanner *scanner)
{
	const uint8_t *end = scanner->end;

	scanner->at = skip(scanner->at, end, is_blank);
	const bool is_nowdoc = is_at(scanner, "'");
	const uint8_t *name = scanner->at + (is_nowdoc || is_at(scanner, "\""));
	const struct fp_bytes label = fp_bytes_between(name, skip(name, end, is_in_name));

	while (scanner->at < end) {
		skip_past(scanner, "\n");
		const uint8_t *first = skip(scanner->at, end, is_blank);
		struct fp_bytes word = fp_bytes_between(first, skip(first, end, is_in_name));
		if (word.size == label.size && memcmp(word.data, label.data, label.size) == 0) {
			add_literal(scanner->list, fp_bytes_between(name + label.size, first),
			            !is_nowdoc);
			scanner->at = first + label.size;
			return;
		}
	}
}

static inline bool is(struct fp_bytes word, const char *keyword)
{
	return word.size == strlen(keyword) && memcmp(word.data, keyword, strlen(keyword)) == 0;
}

static bool declares(struct fp_bytes word)
{
	return is(word, "function") || is(word, "public") || is(word, "protected") ||
	       is(word, "private") || is(word, "var") || is(word, "const") || is(word, "class") ||
	       is(word, "namespace") || is(word, "enum") || is(word, "trait");
}

static void read_name(struct scanner *scanner)
{
	const uint8_t *start = scanner->at;
	/* PHP's opening tag comes before any name, so there are two bytes to look back at. */
	const bool is_member = start[-1] == '>' && start[-2] == '-';

	scanner->in_export |= !scanner->is_configuration && is_at(scanner, VAR_EXPORT_OPENING);
	scanner->at = skip(start, scanner->end, is_in_name);
	const struct fp_bytes name = fp_bytes_between(start, scanner->at);

	if (!scanner->has_code && !scanner->is_configuration && is(name, "return")) {
		scanner->is_data = true;
		scanner->at = scanner->end;
	} else if (is_member ? !is_at(scanner, "(") : scanner->in_declaration) {
		add_name(scanner->list, name, !is_member);
	} else if (!is_member && start[-1] != '$' && start[-1] != ':') {
		scanner->in_declaration = declares(name);
	}
	scanner->has_code = true;
}

static void read_mark(struct scanner *scanner)
{
	const uint8_t c = *scanner->at++;

	if (c == '\'' || c == '"' || c == '`') {
		read_string(scanner, c);
	} else if (c == '/' && is_at(scanner, "*")) {
		scanner->at++;
		skip_past(scanner, "*/");
	} else if ((c == '/' && is_at(scanner, "/")) || (c == '#' && !is_at(scanner, "["))) {
		skip_line_comment(scanner);
	} else if (c == '<' && is_at(scanner, "<<")) {
		scanner->at += strlen("<<");
		read_heredoc(scanner);
	} else if (c == '?' && is_at(scanner, ">")) {
		skip_to_code(scanner);
	} else if (c == ';' || c == '{' || c == '(' || c == '=') {
		scanner->in_declaration = false;
		scanner->in_export &= c != ';';
	}
}

bool fp_words_of_php(struct fp_word_list *list, struct fp_bytes source, bool is_configuration)
{
	struct scanner scanner = {list, source.data, source.data + source.size,
	                          .is_configuration = is_configuration};

	skip_to_code(&scanner);
	while (scanner.at < scanner.end) {
		if (*scanner.at <= ' ') {
			scanner.at++;
		} else if (is_in_name(*scanner.at)) {
			read_name(&scanner);
		} else {
			read_mark(&scanner);
		}
	}
	return !scanner.is_data;
}

static bool names_address(struct fp_bytes name)
{
	static const char *const endings[] = {"_URL",    "_URI",  "_HOST",   "_HOSTS",
	                                      "_PORT",   "_DSN",  "_DOMAIN", "_ENDPOINT",
	                                      "_SERVER", "_ADDR", "_BASE",   "_ADDRESS"};

	for (size_t i = 0; i < FP_COUNT_OF(endings); i++) {
		size_t size = strlen(endings[i]);
		if (name.size > size &&
		    memcmp(name.data + name.size - size, endings[i], size) == 0) {
			/* A web server names a request's headers HTTP_*. */
			return memcmp(name.data, "HTTP_", strlen("HTTP_")) != 0;
		}
	}
	return false;
}

void fp_words_of_environment(struct fp_word_list *list, struct fp_bytes lines)
{
	struct scanner scanner = {.at = lines.data, .end = lines.data + lines.size};

	while (scanner.at < scanner.end) {
		const uint8_t *line = scanner.at;
		skip_past(&scanner, "\n");
		const uint8_t *at = memchr(line, '=', (size_t)(scanner.at - line));
		if (at == NULL || *line == '#' || !names_address(fp_bytes_between(line, at))) {
			continue;
		}
		while (at < scanner.at) {
			struct fp_bytes word =
				fp_bytes_between(at, skip(at, scanner.at, is_in_whole));
			if (word.size > 0) {
				add(list, FP_WORD_ADDRESS, word);
			}
			at += FP_MAX(word.size, 1U);
		}
	}
}
