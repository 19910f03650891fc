#include "server/findings/message.h"

#include "proto/text.h"

/* Slack refuses a block with over 3,000 characters. */
#define MOST_SENTENCE_BYTES 2500
#define MOST_LINK_BYTES 2900

/*
 * The two chats escape differently, and Mattermost finds Slack's <!channel> and <url|text> even in
 * code. So each character that can begin a mention, a link or the end of code gets a look-alike.
 */
static const char *look_alike(char character)
{
	switch (character) {
	case '<':
		return "\u2039";
	case '>':
		return "\u203a";
	case '@':
		return "\uff20";
	case '`':
		return "'";
	default:
		return NULL;
	}
}

static void write_inert(struct fp_buffer *out, const char *text)
{
	const size_t size = strlen(text);
	const size_t kept = fp_text_printable_prefix(text, FP_MIN(size, MOST_SENTENCE_BYTES));

	for (size_t i = 0; i < kept; i++) {
		const char *other = look_alike(text[i]);
		fp_write(out, other != NULL ? other : text + i, other != NULL ? strlen(other) : 1);
	}
	fp_write_text(out, kept < size ? "\u2026" : "");
}

/* NULL if out of memory, and printing the message then fails. */
static const char *text_of(struct fp_buffer *buffer)
{
	const char *text = fp_buffer_string(buffer);

	if (text == NULL) {
		fp_cjson_note_no_memory();
	}
	return text;
}

static cJSON *add_section(cJSON *blocks, const char *type, const char *text)
{
	cJSON *section = fp_cjson_append(blocks, cJSON_CreateObject());

	cJSON_AddStringToObject(section, "type", "section");
	cJSON *content = cJSON_AddObjectToObject(section, "text");
	cJSON_AddStringToObject(content, "type", type);
	fp_cjson_add_text(content, "text", text);
	return content;
}

static const char *field(const cJSON *row, const char *name)
{
	const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(row, name));
	return text != NULL ? text : "";
}

cJSON *fp_finding_message(const struct fp_finding *finding, const char *viewer_url)
{
	cJSON *row = fp_finding_json(finding, viewer_url);
	cJSON *message = cJSON_CreateObject();
	const char *url = field(row, "link"); /* the names in it are percent-encoded */
	struct fp_buffer sentence = {0};
	struct fp_buffer link = {0};
	struct fp_buffer text = {0};

	write_inert(&sentence, field(row, "app"));
	fp_write_text(&sentence, sentence.size > 0 ? ": " : "");
	write_inert(&sentence, field(row, "sentence"));
	fp_write_format(&link, "<%s|See the evidence>",
	                strlen(url) <= MOST_LINK_BYTES ? url : viewer_url);

	/* Mattermost reads Markdown, in whose code nothing is a link, an emoji or emphasis. */
	fp_write_u8(&text, '`');
	fp_write(&text, sentence.data, sentence.size);
	fp_write_text(&text, "` ");
	fp_write(&text, link.data, link.size);
	fp_cjson_add_text(message, "text", text_of(&text));

	cJSON *blocks = cJSON_AddArrayToObject(message, "blocks");
	cJSON_AddFalseToObject(add_section(blocks, "plain_text", text_of(&sentence)), "emoji");
	cJSON_AddTrueToObject(add_section(blocks, "mrkdwn", text_of(&link)), "verbatim");
	cJSON_AddFalseToObject(message, "unfurl_links");
	fp_cjson_set(message, "finding", row);

	fp_buffer_finish(&sentence);
	fp_buffer_finish(&link);
	fp_buffer_finish(&text);
	return message;
}
