/* What a browser needs before it has a token: the viewer's files, and signing in. */
#include <string.h>

#include "server/base/remote.h"
#include "server/http/assets.h"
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

bool fp_viewer_has(const char *name)
{
	return find_asset(name) != NULL;
}

static bool redirect(struct fp_http_call *call, const char *location)
{
	call->status = MHD_HTTP_SEE_OTHER;
	fp_http_call_add_header(call, MHD_HTTP_HEADER_LOCATION, location);
	return true;
}

/* True if the link had a token that a browser can use. */
static bool follow_link(struct fp_http_call *call)
{
	const char *token = fp_request_parameter(call->connection, "token");
	if (token == NULL) {
		return false;
	}
	/* A base64 token pasted into a link has plus signs, which a query string reads as spaces.
	 */
	char pasted[FP_MAX_SECRET_BYTES + 2];
	snprintf(pasted, sizeof(pasted), "%s", token);
	for (char *space = pasted; (space = strchr(space, ' ')) != NULL;) {
		*space = '+';
	}
	enum fp_role role = fp_access_role_of_token(&call->http->access, token);
	if (role == FP_ROLE_NONE) {
		role = fp_access_role_of_token(&call->http->access, pasted);
	}
	if (role < FP_ROLE_READ) {
		call->status = MHD_HTTP_UNAUTHORIZED;
		return false;
	}
	call->role = role;
	fp_sign_in_begin(call);
	return true;
}

bool fp_route_viewer(struct fp_http_call *call)
{
	const struct fp_asset *asset = find_asset(call->name);

	if (*call->name == '\0' && follow_link(call)) {
		/* The key can't go in the fragment, which would replace the link's own. */
		char location[16 + sizeof(call->sign_in.key)];
		snprintf(location, sizeof(location), "./?key=%s", call->sign_in.key.text);
		return redirect(call, location);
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
	fp_cjson_add_text(call->json, "role", fp_role_names[call->role]);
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
	if (call->role >= FP_ROLE_READ && *call->sign_in.id == '\0') {
		fp_sign_in_begin(call);
	}
	return fp_route_session(call);
}

bool fp_route_sign_out(struct fp_http_call *call)
{
	if (!fp_sign_in_end(call)) {
		return false;
	}
	call->role = FP_ROLE_NONE;
	call->sign_in = (struct fp_sign_in){0};
	return fp_route_session(call);
}
