/* Every limit on what fleetprof accepts. docs/limits.md explains them to users. */
#ifndef FP_PROTO_LIMITS_H
#define FP_PROTO_LIMITS_H

/* One profile. */
#define FP_MAX_NODES (1U << 22)
#define FP_MAX_FRAMES (1U << 20)
#define FP_MAX_SPANS (1U << 20)
#define FP_MAX_LINES (1U << 22) /* pairs of a call path and a line, past the first of each call */
#define FP_MAX_SPAN_LINES 128   /* the innermost frames of a span's stack, which have lines */
#define FP_MAX_EVENTS (1U << 16)
#define FP_MAX_FAILURES 128            /* distinct causes; the rest are counted as {overflow} */
#define FP_MAX_STACK_BYTES (32U << 10) /* of a failure's stack */
#define FP_MAX_HEAP_PATHS 65536        /* in a heap snapshot */
#define FP_MAX_SNAPSHOT_MS 2000
#define FP_MAX_TEXT_BYTES 4096 /* a frame's name or file, or a span's text */
#define FP_MAX_LABELS 32       /* the built-in ones included */
#define FP_MAX_LABEL_KEY_BYTES 64
#define FP_MAX_LABEL_VALUE_BYTES 256

/* One recording in the agent. */
#define FP_MAX_PATHS 2000000           /* profiler.max_frames */
#define FP_MAX_DEPTH 8192              /* calls below this are {overflow} */
#define FP_MAX_COPY_BYTES (256U << 20) /* private copies of code; then calls are {overflow} */
#define FP_MAX_DELEGATES 32            /* generators shown in one chain of `yield from` */
#define FP_MAX_RECORDED_SPANS 4096     /* distinct ones; the rest are {overflow} */
#define FP_MAX_RECORDED_SPAN_BYTES (1U << 20) /* of their text together */
#define FP_MAX_SPAN_TEXT_BYTES 2048           /* longer text is cut */
#define FP_MAX_PREPARED 1024                  /* statements whose text is remembered */
#define FP_MAX_SOURCE_FILES 32768             /* whose words a worker keeps */
#define FP_MAX_SOURCE_WORDS (1U << 23)        /* in those together */
#define FP_MAX_SOURCE_BYTES (16 << 20)        /* of one file */
#define FP_MAX_OPEN_PROCESSES 64              /* that are timed until they are closed */
#define FP_MAX_TRANSFERS 2048                 /* in curl's multi handles at one time */
#define FP_MAX_WATCHED_THREADS 256            /* of one process, whose running requests are shown */
#define FP_MAX_OVERLAPPING 10000              /* requests that are open at once in one thread */
#define FP_MAX_OVERLAPPING_PROFILES 128       /* of those; the rest are only counted and timed */
#define FP_MAX_OVERLAPPING_PATHS 20000        /* in the samples of each of these */
#define FP_MAX_BLOCKS 1024                    /* names in one Profiler\Blocks */

/* One batch, as sent and once inflated. */
#define FP_MAX_BATCH_BYTES (64U << 20)
#define FP_MAX_INFLATED_BYTES (128U << 20)

/* One analysis. */
#define FP_MAX_STAGES 64                /* transforms and options together */
#define FP_MAX_FLAME_NODES 500000       /* in one answer */
#define FP_MAX_STACK_ENTRIES (1U << 27) /* of all stacks, when inverted or listed one by one */
#define FP_MAX_EXPORT_BYTES (1U << 30)
#define FP_MAX_FILE_BYTES (1U << 30)        /* a profile that a command reads */
#define FP_MAX_STREAMED_BYTES (16ULL << 30) /* a callgrind file, which is never whole in memory */
#define FP_MAX_PAIRS (1U << 21)       /* of a caller and a callee, in a callgrind or XHProf file */
#define FP_MAX_JSON_VALUES (1U << 25) /* in one document of a speedscope or XHProf file */
#define FP_MAX_UPLOAD_JSON_VALUES (1U << 22)
#define FP_MAX_BUDGET_BYTES (1U << 20)

/* Asking for traces. */
#define FP_MAX_PATTERN_BYTES 256 /* the path of a token or a trace request */
#define FP_MAX_TRACE_REQUESTS 16 /* open at one time */
#define FP_MAX_REQUESTED_TRACES 1000
#define FP_MAX_TRACE_REQUEST_LIFETIME_S (7 * 24 * 3600)
#define FP_MAX_PAUSES 256
#define FP_MAX_DIRECTIVE_SELECTION_BYTES 2048 /* of a trace request or a pause */

/* One collector or relay. */
#define FP_MAX_AGENTS 16384 /* in the delivery stats; older ones go into the totals */
#define FP_MAX_AGENT_LABEL_BYTES (16U << 20)   /* of all those together */
#define FP_MAX_WAITING_BYTES (8U << 20)        /* received and not yet stored */
#define FP_MAX_PARTIAL_BYTES (96U << 20)       /* of batches that are still arriving on streams */
#define FP_MAX_RECOVERED_BYTES (16U << 20)     /* from each half of a dead worker's outbox */
#define FP_MAX_RUNNING_BYTES (16U << 20)       /* of its agents' lists of running requests */
#define FP_MAX_FLEET_RUNNING_BYTES (64U << 20) /* of all listeners' lists, in one answer */
#define FP_MAX_UDP_BATCH_BYTES (16U << 20)
#define FP_MAX_UDP_PARTIAL_BYTES (32U << 20) /* of batches that are still arriving in chunks */
#define FP_MAX_UDP_PARTIAL_BATCHES 1024

/* The HTTP server and the log. */
#define FP_MAX_SECRET_BYTES 1024       /* a token, or FLEETPROF_SECRET */
#define FP_MAX_LOG_LINES_PER_MINUTE 10 /* of each kind */
#define FP_MAX_HTTP_CONNECTIONS 2048   /* past this, the longest idle is closed */
#define FP_MAX_HTTP_SILENCE_S 60
#define FP_MAX_HEADER_BYTES (64U << 10) /* of one request, with its URL */
#define FP_MAX_PARAMETERS 128
#define FP_MAX_UPLOAD_BYTES (128U << 20)
#define FP_MAX_UPLOAD_PROFILES 100000       /* in one file */
#define FP_MAX_UPLOADING_BYTES (192U << 20) /* of all uploads that are under way */
#define FP_MAX_UNREAD_BYTES (256U << 20)    /* of answers that wait for slow clients */
#define FP_MAX_QUERIES 8                    /* at one time; more wait for their turn */
#define FP_MAX_QUERY_WAIT_S 20
#define FP_MAX_PAGE_ROWS 10000
#define FP_MAX_PPROF_S 180 /* of /debug/pprof/profile */
#define FP_MAX_SERIES_STEPS 2000
#define FP_MAX_COUNTED_APPS 100 /* in /metrics; later ones are counted together */
#define FP_MAX_COUNTED_ROUTES 1000
#define FP_MAX_COUNTED_ROUTES_OF_APP 500
#define FP_MAX_TOKEN_LIFETIME_S (366 * 24 * 3600) /* of a trigger */
#define FP_MAX_OPEN_FINDINGS 100                  /* of each kind */
#define FP_MAX_FINDINGS 2000                      /* past this, closed ones are forgotten early */
#define FP_MAX_FINDING_ROUTES 250                 /* the costliest of one finding */
#define FP_MAX_FINDING_TEXT_BYTES 8192            /* its sentence, its link or a name in it */
#define FP_MAX_WATCHED_SERIES 4000 /* of all apps: a route with one method and status */
#define FP_MAX_WATCHED_HOSTS 10000 /* of one app */
#define FP_MAX_WATCHED_RELEASES 32 /* of one app, at one time */
#define FP_MAX_NAMED_TOKENS 10000
#define FP_MAX_TOKEN_NAME_BYTES 128 /* also of a user that a proxy names */
#define FP_MAX_AUDIT_AGE_S (90 * 24 * 3600)
#define FP_MAX_AUDIT_TEXT_BYTES 2048 /* of the parameters of one change */

/* The store. Past a cap, labels are rolled up as "other" and paths as {overflow}. */
#define FP_MAX_SELECTION_TERMS 32
#define FP_MAX_ROUTES_IN_WINDOW 1000
#define FP_MAX_HOSTS_IN_WINDOW 1000
#define FP_MAX_RELEASES_IN_WINDOW 5000 /* combinations of app, release and type */
#define FP_MAX_RELEASES_AT_ONCE 1000   /* of one app, in the seconds that are folded together */
#define FP_MAX_ROLLUP_NODES 32768      /* in one tree of samples; four times that for traces */
#define FP_MAX_ROLLUP_SPANS 2048
#define FP_MAX_COMBINATIONS 16384 /* of labels in one rollup's breakdown */
#define FP_MAX_LABEL_VALUES 256   /* of one label there, unless it is the host */
#define FP_MAX_BREAKDOWN_KEYS 64
#define FP_MAX_DAMAGED_ROWS 4096         /* that are counted */
#define FP_MAX_QUEUED_BYTES (32U << 20)  /* waiting for the journal */
#define FP_MAX_INTAKE_BYTES (256U << 20) /* held for one delivery, until it is committed */
#define FP_MAX_GROUPS 5000               /* routes or label values in one answer */
#define FP_MAX_KEPT_COUNTED 50000        /* kept requests behind one table or chart */
#define FP_MAX_KEPT_MERGED 2000          /* and behind one tree */
#define FP_MAX_SAMPLE_MERGED 1000        /* requests of the fair sample behind one tree */
#define FP_MAX_PAGE_END 100000           /* offset plus limit, in a list of requests */

#endif
