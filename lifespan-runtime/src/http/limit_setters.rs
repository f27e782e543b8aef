//! The methods that set a server's limits, for every framework. A value that cannot work, such as a
//! time of zero, fails the start.

/// `$example` is as for `shared_setters!`.
macro_rules! limit_setters {
    ($example:literal) => {
        /// Caps this server's open connections. At the cap new clients wait, and idle connections
        /// are closed for them. If the connections stay busy and the server has probes, it answers
        /// those on a few spare connections, and 503 to the other new clients.
        ///
        /// By default a server may have 25,000 for each core, and all servers together leave a
        /// quarter of the free file descriptors to the rest of the process. This replaces both.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.max_connections(10_000);
        /// # }
        /// ```
        pub fn max_connections(mut self, most: usize) -> Self {
            self.settings.accept.max_connections = Some(most);
            self
        }

        /// Sets how many clients may wait to be accepted. The default is 4096, or what a listener
        /// of yours already has. The system may lower it.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.backlog(1024);
        /// # }
        /// ```
        pub fn backlog(mut self, clients: u32) -> Self {
            self.settings.accept.backlog = Some(clients);
            self
        }

        /// Has the kernel probe a connection `after` this long in silence, and fail it when
        /// `retries` probes, `interval` apart, go unanswered. The defaults are 60 s, 15 s and the
        /// system's number, which is the only one outside Linux and macOS.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.tcp_keepalive(Duration::from_secs(30), Duration::from_secs(5), 3);
        /// # }
        /// ```
        pub fn tcp_keepalive(
            mut self,
            after: std::time::Duration,
            interval: std::time::Duration,
            retries: u32,
        ) -> Self {
            let keepalive = $crate::server::Keepalive { after, interval, retries: Some(retries) };
            self.settings.accept.keepalive = Some(keepalive);
            self
        }

        /// Caps the TLS handshakes in progress, 256 for each core by default. The others wait, and
        /// while the cap is reached, one that has had a second is dropped.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.max_tls_handshakes(64);
        /// # }
        /// ```
        #[cfg(feature = "tls")]
        pub fn max_tls_handshakes(mut self, most: usize) -> Self {
            self.settings.tls.max_handshakes = Some(most);
            self
        }

        /// Limits a TLS handshake, with its wait for a turn. The default is 10 s.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.tls_handshake_timeout(Duration::from_secs(3));
        /// # }
        /// ```
        #[cfg(feature = "tls")]
        pub fn tls_handshake_timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.tls.timeout = Some($crate::http::connection::limits::finite(limit));
            self
        }

        /// Limits the time for a request's head, from the connect or from its first byte. The
        /// default is 30 s.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.head_timeout(Duration::from_secs(5));
        /// # }
        /// ```
        pub fn head_timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.head = $crate::http::connection::limits::finite(limit);
            self
        }

        /// Closes a connection that has had no request for this long. The default is 65 minutes.
        /// Keep it above your proxy's own, or the close can cross that proxy's next request.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.idle_timeout(Duration::from_secs(75));
        /// # }
        /// ```
        pub fn idle_timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.idle = $crate::http::connection::limits::finite(limit);
            self
        }

        /// Limits a pause in a request's body that declares its length, and in any body for which a
        /// per-request field waits or is acquired early. The default is 60 s, and 11 minutes on
        /// HTTP/2, where another request's unread body can keep a client waiting.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.upload_timeout(Duration::from_secs(10));
        /// # }
        /// ```
        pub fn upload_timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.upload = Some($crate::http::connection::limits::finite(limit));
            self
        }

        /// Drops a response whose client has taken none of it for this long. The default is 11
        /// minutes.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.download_timeout(Duration::from_secs(60));
        /// # }
        /// ```
        pub fn download_timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.limits.download = $crate::http::connection::limits::finite(limit);
            self
        }

        /// Asks a client to reconnect once its connection is this old, so that it finds new
        /// replicas. Each connection's `age` is shortened by up to a tenth, at random.
        ///
        /// Its requests, streams and WebSockets then have `grace` to end, which may be
        /// `Duration::MAX`. By default there is no maximum age.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.max_connection_age(Duration::from_secs(1800), Duration::from_secs(60));
        /// # }
        /// ```
        pub fn max_connection_age(
            mut self,
            age: std::time::Duration,
            grace: std::time::Duration,
        ) -> Self {
            use $crate::http::connection::limits::{MaxAge, finite};
            self.settings.limits.max_age = Some(MaxAge { age: finite(age), grace: finite(grace) });
            self
        }

        /// Closes connections that speak HTTP/2, and takes `h2` out of ALPN.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.http1_only();
        /// # }
        /// ```
        pub fn http1_only(mut self) -> Self {
            self.settings.limits.only = Some($crate::http::connection::limits::HttpVersion::Http1);
            self
        }

        /// Closes connections that speak HTTP/1, probes too, and takes `http/1.1` out of ALPN.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.http2_only();
        /// # }
        /// ```
        pub fn http2_only(mut self) -> Self {
            self.settings.limits.only = Some($crate::http::connection::limits::HttpVersion::Http2);
            self
        }

        /// Takes an HTTP/1 client that has closed its sending side to be still waiting. One that has
        /// left looks the same, so handlers then run on, and commit, after their clients have left.
        ///
        /// actix-web's server tells the two apart, and answers a half-closed client without this.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.allow_half_close();
        /// # }
        /// ```
        pub fn allow_half_close(mut self) -> Self {
            self.settings.limits.half_close = true;
            self
        }

        /// Limits the requests in progress on one HTTP/2 connection; a client queues the rest. The
        /// default is 200, and for gRPC there is no limit, as in tonic.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.max_concurrent_streams(100);
        /// # }
        /// ```
        pub fn max_concurrent_streams(mut self, most: u32) -> Self {
            self.settings.limits.http2.streams = Some(most);
            self
        }

        /// Limits the bytes of an HTTP/2 request's headers. The default is 16 KiB, and 128 KiB for
        /// actix-web.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.http2_max_header_list_size(32 * 1024);
        /// # }
        /// ```
        pub fn http2_max_header_list_size(mut self, bytes: u32) -> Self {
            self.settings.limits.http2.header_bytes = Some(bytes);
            self
        }

        /// Sets how many bytes an HTTP/2 client may send ahead of the handlers, on one stream and
        /// on its whole connection. The defaults are 1 MiB each, and 1 and 2 MiB for actix-web.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.http2_windows(4 << 20, 8 << 20);
        /// # }
        /// ```
        pub fn http2_windows(mut self, stream: u32, connection: u32) -> Self {
            self.settings.limits.http2.stream_window = Some(stream);
            self.settings.limits.http2.connection_window = Some(connection);
            self
        }

        /// Pings an HTTP/2 client after `interval`, and closes its connection if it does not answer
        /// in 20 s, or under actix-web in another `interval`. That ends the streams of a client
        /// that has vanished. By default both times are five and a half minutes.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.http2_keepalive_interval(Duration::from_secs(30));
        /// # }
        /// ```
        pub fn http2_keepalive_interval(mut self, interval: std::time::Duration) -> Self {
            let interval = $crate::http::connection::limits::finite(interval);
            self.settings.limits.http2.ping_every = Some(interval);
            self
        }
    };
}
pub(crate) use limit_setters;
