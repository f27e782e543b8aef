//! Generic structs, with no bounds but the user's own.

use std::marker::PhantomData;

use lifespan::{Handle, Lifespan, Task, lifespan};

trait Store {
    type Row;
    fn first(&self) -> Self::Row;
}

struct Memory(u8);

impl Store for Memory {
    type Row = u8;

    fn first(&self) -> u8 {
        self.0
    }
}

#[lifespan]
struct Shelf<S: Store = Memory, const COPIES: usize = 2>
where
    S::Row: Copy,
{
    #[input]
    store: S,
    #[resource(acquire = [store.first(); COPIES], check = assert_eq!(rows.len(), COPIES), release = _ = rows)]
    rows: [S::Row; COPIES],
    #[per_request(acquire = store.first())]
    row: <S as Store>::Row,
    #[task(run = { stop.await; app.store().first(); })]
    reader: Task,
}

#[tokio::test]
async fn type_and_const_parameters_reach_expressions_and_extractors() {
    let rows = Shelf::<_, 3>::builder(Memory(7)).scope(async |app| {
        let link = Handle::link(&app);
        let rows: shelf::Rows<'_, Memory, 3> = link.field::<shelf::Rows<Memory, 3>>().unwrap();
        *rows
    });
    assert_eq!(rows.await.unwrap(), [7, 7, 7]);
}

#[tokio::test]
async fn a_parameter_may_be_unsized_or_named_like_an_extractor() {
    #[lifespan]
    struct App<Text: ?Sized> {
        #[input]
        text: Box<Text>,
        #[resource(acquire = PhantomData)]
        _owner: PhantomData<fn() -> Self>,
    }

    assert_eq!(
        App::<str>::builder("abc".into()).scope(async |app| app.text().len()).await.unwrap(),
        3
    );
}

#[tokio::test]
async fn mounts_may_be_generic_even_when_two_could_be_one_type() {
    #[lifespan]
    struct Value<T> {
        #[input]
        value: T,
    }

    #[lifespan]
    struct Pair<A: Default, B: Default> {
        #[mount(with = Value::builder(A::default()))]
        left: Value<A>,
        #[mount(with = Value::builder(B::default()))]
        right: Value<B>,
    }

    let pair = Pair::<u8, bool>::builder().with_right(Value::builder(true));
    let values = pair.scope(async |app| (*app.left().value(), *app.right().value()));
    assert_eq!(values.await.unwrap(), (0, true));
}

#[tokio::test]
async fn a_mount_may_be_a_parameter() {
    #[lifespan]
    struct Host<Guest: Lifespan> {
        #[input]
        make: fn() -> lifespan::Builder<Guest>,
        #[mount(with = make())]
        guest: Guest,
    }

    let host = Host::<Shelf>::builder(|| Shelf::builder(Memory(5)).into());
    assert_eq!(host.scope(async |app| *app.guest().rows()).await.unwrap(), [5, 5]);
}
