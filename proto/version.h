/* The one place that states the version: Meson reads it from here. */
#ifndef FP_PROTO_VERSION_H
#define FP_PROTO_VERSION_H

#define FP_VERSION "0.1.0"

#endif
