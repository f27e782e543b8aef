//! Turns the provider of a `with = ..` into the acquire, check and release that the engine calls.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use super::draft::{Async, Blocking};
use super::{Draft, Fallible, Glue};
use crate::per_request::RequestProvider;
use crate::step::{Args, Attachment, Code, Cx, Deps, Output, Provider, Release, implements};

/// The expression of `with`.
type Make<P> = for<'step> fn(&'step Deps, Args<'step>) -> BoxFuture<'step, Fallible<P>>;

/// Evaluates `with`, and calls the provider's `acquire`. A per-request field has no `Cx`.
type Acquire =
    dyn for<'step> Fn(&'step Deps, Args<'step>, Option<Cx<'static>>) -> BoxFuture<'step, Output>;

/// Says that a field's type is its provider's `Value`. With `Provider<Value = T>` in its place,
/// rustc would report an expression that gives no provider twice.
pub trait ProvidedAs<Value> {}

impl<T> ProvidedAs<T> for T {}

/// The code of a field that has `with`, without the provider's type.
pub struct Provided {
    acquire: Box<Acquire>,
    blocks: bool,
    check: Option<Code>,
    release: Option<Release>,
}

impl Glue {
    pub fn boxed<'f, P>(
        expression: impl Future<Output = Fallible<P>> + Send + 'f,
    ) -> BoxFuture<'f, Fallible<P>> {
        expression.boxed()
    }

    /// For a resource of type `T`, whose check finds the value at the position `OWN`.
    pub fn provider<T, const OWN: usize, P>(blocking: bool, make: Make<P>) -> Provided
    where
        P: Provider,
        T: ProvidedAs<P::Value>,
    {
        let blocks = blocking || P::BLOCKING;
        let (check, release) = match blocks {
            true => (
                Code::Blocking(|deps, _| block_on(check::<P>(deps, OWN))),
                Release::Blocking(|deps, args| release::<P>(deps, args, true)),
            ),
            false => (
                Code::Async(|deps, _| check::<P>(deps, OWN).boxed()),
                Release::Async(|deps, args| release::<P>(deps, args, false)),
            ),
        };
        Provided {
            acquire: Box::new(move |deps, args, cx| {
                Box::pin(async move {
                    let cx = cx.expect("the acquire of a resource is given a `Cx`");
                    let provider = make(deps, args).await?;
                    let value = provider.acquire(&cx).await?;
                    deps.keep_provider(Arc::new(provider));
                    Ok(Self::stored(value))
                })
            }),
            blocks,
            check: implements::<P, _, _>(P::check).then_some(check),
            release: implements::<P, _, _>(P::release).then_some(release),
        }
    }

    /// For a per-request field of type `T`.
    pub fn request_provider<T, P>(make: Make<P>) -> Provided
    where
        P: RequestProvider,
        T: ProvidedAs<P::Value>,
    {
        let release = Release::Async(|deps, mut args| {
            Box::pin(async move {
                let (value, outcome) = (args.own(), args.outcome());
                args.finish(async { kept::<P>(&deps).release(value, outcome).await }).await;
            })
        });
        Provided {
            acquire: Box::new(move |deps, mut args, _| {
                Box::pin(async move {
                    let request_over = args.stop.take().filter(|_| P::CANCEL_SAFE);
                    let provider = make(deps, args).await?;
                    let value = match request_over {
                        None => provider.acquire().await?,
                        Some(request_over) => tokio::select! {
                            biased;
                            value = provider.acquire() => value?,
                            () = &request_over => return Ok(None),
                        },
                    };
                    deps.keep_provider(Arc::new(provider));
                    Ok(Self::stored(value))
                })
            }),
            blocks: false,
            check: None,
            release: Some(release),
        }
    }
}

impl Draft {
    /// `acquire` and `acquire_blocking` call the methods of [`Provided`] with those names.
    pub fn provided(
        mut self,
        provided: Provided,
        acquire: Async,
        acquire_blocking: Blocking,
    ) -> Self {
        self.0.code.check = provided.check;
        self.0.code.release = provided.release;
        if provided.blocks { self.start_blocking(acquire_blocking) } else { self.start(acquire) }
    }
}

impl Provided {
    pub fn acquire<'f>(self, deps: &'f Deps, mut args: Args<'f>) -> BoxFuture<'f, Output> {
        let Some(cx) = args.cx.take() else { return (self.acquire)(deps, args, None) };
        let (owned_cx, relay) = Relay::to(cx);
        relay.during((self.acquire)(deps, args, Some(owned_cx))).boxed()
    }

    pub fn acquire_blocking(self, deps: &Deps, mut args: Args<'static>) -> Output {
        let cx = args.cx.take();
        block_on((self.acquire)(deps, args.with_cx(None), cx))
    }
}

fn kept<P: 'static>(deps: &Deps) -> &P {
    let provider = deps.provider().and_then(|provider| provider.downcast_ref());
    provider.expect("a value's check and release get the provider that acquired it")
}

async fn check<P: Provider>(deps: &Deps, own: usize) -> Output {
    kept::<P>(deps).check(deps.get(own)).await.map(Glue::unit)
}

fn release<P: Provider>(
    deps: Deps,
    mut args: Args<'static>,
    blocks: bool,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let value = args.own();
        // Inside `finish`, which catches a panic in the call too.
        let release = async {
            let release = kept::<P>(&deps).release(value);
            if blocks { block_on(release) } else { release.await }
        };
        args.finish(release).await;
    })
}

/// Passes what a provider attaches to its `Cx<'static>` on to the step's own `Cx`. That one has a
/// shorter lifetime, and the two types do not convert.
struct Relay<'f> {
    attached: mpsc::UnboundedReceiver<Attachment<'static>>,
    cx: Cx<'f>,
}

impl<'f> Relay<'f> {
    fn to(cx: Cx<'f>) -> (Cx<'static>, Self) {
        let (attach, attached) = mpsc::unbounded_channel();
        (Cx { attach, stop: cx.stop.clone() }, Self { attached, cx })
    }

    /// Does not wait for the end of `acquire`, which may need a helper that it has started.
    async fn during(mut self, mut acquire: BoxFuture<'f, Output>) -> Output {
        loop {
            tokio::select! {
                biased;
                output = &mut acquire => return output,
                Some(attachment) = self.attached.recv() => drop(self.cx.attach.send(attachment)),
            }
        }
    }
}

/// However the acquire ends, its last attachments must still be unwound.
impl Drop for Relay<'_> {
    fn drop(&mut self) {
        while let Ok(attachment) = self.attached.try_recv() {
            let _ = self.cx.attach.send(attachment);
        }
    }
}

/// Not tokio's `block_on`: inside that, a synchronous client that has a runtime of its own panics.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
