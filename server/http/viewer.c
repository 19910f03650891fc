/* What a browser needs before it has a token: the viewer's files, and signing in. */
#include <string.h>

#include "server/base/remote.h"
#include "server/http/assets.h"
#include "server/http/caller.h"
#include "server/http/routes.h"

static const struct fp_asset *find_asset(const char *name)
{
	for (const struct fp_asset *asset = fp_assets; asset->name != NULL; asset++) {
		if (strcmp(asset->name, *name != '\0' ? name : "index.html") == 0) {
			return asset;
		}
	}
	return NULL;
}

const char *fp_viewer_name(size_t index)
{
	return index == 0 ? "" : fp_assets[index - 1].name;
}

static bool redirect(struct fp_http_call *call, const char *location)
{
	call->status = MHD_HTTP_SEE_OTHER;
	fp_http_call_add_header(call, MHD_HTTP_HEADER_LOCATION, location);
	return true;
}

/* Makes the holder of a link's token the caller. */
static bool take_link(struct fp_http_call *call, const char *token)
{
	/* A query string reads the plus signs of a pasted base64 token as spaces. */
	char pasted[FP_MAX_SECRET_BYTES + 2];

	snprintf(pasted, sizeof(pasted), "%s", token);
	for (char *space = pasted; (space = strchr(space, ' ')) != NULL;) {
		*space = '+';
	}
	const bool as_given = fp_access_role_of_token(&call->http->access, token) != FP_ROLE_NONE;
	return fp_caller_by_token(call, as_given ? token : pasted);
}

bool fp_route_viewer(struct fp_http_call *call)
{
	const struct fp_asset *asset = find_asset(call->name);
	const char *token = fp_request_parameter(call->connection, "token");

	if (*call->name == '\0' && token != NULL) {
		if (!take_link(call, token)) {
			return false;
		}
		if (fp_sign_in_is_for(&call->caller)) {
			/* The key can't go in the fragment, which would replace the link's own. */
			char location[16 + sizeof(call->sign_in.key)];
			fp_sign_in_begin(call);
			snprintf(location, sizeof(location), "./?key=%s", call->sign_in.key.text);
			return redirect(call, location);
		}
		call->status = MHD_HTTP_UNAUTHORIZED;
	}
	if (call->status == 0) {
		const char *known =
			fp_request_header(call->connection, MHD_HTTP_HEADER_IF_NONE_MATCH);
		call->cacheable = true;
		fp_http_call_add_header(call, MHD_HTTP_HEADER_ETAG, asset->etag);
		if (known != NULL && strstr(known, asset->etag) != NULL) {
			call->status = MHD_HTTP_NOT_MODIFIED;
			return true;
		}
	}
	call->media_type = asset->media_type;
	call->compressed = strcmp(asset->media_type, "font/woff2") == 0;
	fp_write(&call->out, asset->start, (size_t)(asset->end - asset->start));
	return true;
}

/* The page's URLs are relative, so it must be at /prefix/ and not at /prefix. */
bool fp_route_add_slash(struct fp_http_call *call)
{
	struct fp_buffer location = {0};
	const char *token = fp_request_parameter(call->connection, "token");

	fp_write_format(&location, "%s/", call->http->access.prefix);
	if (token != NULL) {
		fp_remote_write_parameter(&location, "token", token);
	}
	redirect(call, fp_buffer_string(&location));
	fp_buffer_finish(&location);
	return true;
}

bool fp_route_session(struct fp_http_call *call)
{
	call->json = cJSON_CreateObject();
	fp_cjson_add_text(call->json, "role", fp_role_names[call->caller.role]);
	if (call->caller.role != FP_ROLE_NONE) {
		fp_cjson_add_text(call->json, "token", call->caller.name);
		fp_cjson_add_text(call->json, "user", call->caller.user);
		fp_cjson_add_text(call->json, "app", call->caller.app);
	}
	if (*call->sign_in.id != '\0') {
		fp_cjson_add_text(call->json, "key", call->sign_in.key.text);
		fp_cjson_add_text(call->json, "download_key", call->sign_in.download_key.text);
		fp_cjson_add_time(call->json, "expires",
		                  call->sign_in.expires_unix_s * FP_SECOND_US);
	}
	return true;
}

bool fp_route_sign_in(struct fp_http_call *call)
{
	/* Only a token begins one. A sign-in that could renew itself would never expire. */
	if (fp_sign_in_is_for(&call->caller) && *call->sign_in.id == '\0') {
		fp_sign_in_begin(call);
	}
	return fp_route_session(call);
}

bool fp_route_sign_out(struct fp_http_call *call)
{
	if (!fp_sign_in_end(call)) {
		return false;
	}
	call->caller = (struct fp_caller){0};
	call->sign_in = (struct fp_sign_in){0};
	return fp_route_session(call);
}
