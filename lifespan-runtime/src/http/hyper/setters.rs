//! The methods that only the servers on hyper have.

/// `$example` is as for `shared_setters!`.
macro_rules! hyper_setters {
    ($example:literal) => {
        /// Hands hyper-util's connection builder to `configure`, for the settings that have no method
        /// here. It is called for each connection, after this server's own settings.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.hyper(|builder| {
        ///     builder.http1().max_headers(200);
        ///     builder.http2().adaptive_window(true);
        /// });
        /// # }
        /// ```
        pub fn hyper(
            mut self,
            configure: impl Fn(&mut $crate::http::hyper::Builder) + Send + Sync + 'static,
        ) -> Self {
            self.settings.hyper = Some(Box::new(configure));
            self
        }
    };
}
pub(crate) use hyper_setters;
