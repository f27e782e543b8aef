//! Which headers go when a failed release turns a response into an error.
//!
//! The rest stay, because those of CORS, tracing and request ids have no fixed names.

const NAMES: &[&str] = &[
    // The body.
    "accept-ranges",
    "digest",
    "repr-digest",
    "trailer",
    "transfer-encoding",
    "x-accel-redirect",
    "x-sendfile",
    // Caching.
    "age",
    "etag",
    "expires",
    "last-modified",
    "pragma",
    "x-accel-expires",
    // Sessions.
    "authentication-info",
    "authorization",
    "clear-site-data",
    "set-cookie",
    "set-cookie2",
    // What was done, and where to go next.
    "link",
    "location",
    "preference-applied",
    "refresh",
    // An upgrade.
    "connection",
    "upgrade",
];

/// `hx-` is htmx's way to redirect and to announce a change.
const PREFIXES: &[&str] = &["content-", "grpc-", "hx-", "sec-websocket-", "surrogate-"];

/// These have one of the prefixes, but hold for any response.
const EXCEPTIONS: &[&str] = &[
    "content-security-policy",
    "content-security-policy-report-only",
    "grpc-accept-encoding",
    "grpc-trace-bin",
];

/// `name` is in lower case.
pub(crate) fn describes_success(name: &str) -> bool {
    let has_prefix = PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    NAMES.contains(&name)
        || name.ends_with("cache-control")
        || (has_prefix && !EXCEPTIONS.contains(&name))
}
