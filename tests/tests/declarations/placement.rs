//! Wherever a struct may stand, and whatever else is written on it.

use lifespan::{Handle, lifespan};

use crate::steps;

pub(crate) use ::lifespan as exported;

mod outer {
    pub mod inner {
        struct Secret(u8);

        #[lifespan::lifespan(module = parts)]
        pub(in crate::placement) struct App {
            #[resource(acquire = Secret(3))]
            secret: Secret,
            #[resource(acquire = secret.0)]
            pub shown: u8,
        }
    }
}

#[tokio::test]
async fn accessors_and_extractors_have_the_structs_visibility() {
    use outer::inner::{App, parts};

    let shown = App::builder()
        .scope(async |app| *app.shown() + *Handle::link(&app).field::<parts::Shown>().unwrap());
    assert_eq!(shown.await.unwrap(), 6);
}

#[tokio::test]
async fn a_struct_in_a_function_can_use_the_functions_own_types() {
    struct Local(u8);

    #[lifespan]
    struct App {
        #[input]
        local: Local,
    }

    let local = App::builder(Local(1))
        .scope(async |app| Handle::link(&app).field::<app::Local>().unwrap().0);
    assert_eq!(local.await.unwrap(), 1);
}

#[tokio::test]
async fn a_macro_can_write_the_struct_from_fragments() {
    macro_rules! declare {
        ($vis:vis $name:ident, $field:ident: $ty:ty = $value:expr, $limit:literal, $(#[$meta:meta])*) => {
            #[lifespan]
            $vis struct $name {
                #[input]
                base: u8,
                #[resource(acquire = Some(base * $value), timeout = $limit)]
                $field: $ty,
                $(#[$meta])*
                doubled: u8,
            }
        };
    }
    declare!(pub App, scaled: Option<u8> = 1 + 2, "1s", #[resource(acquire = scaled.map_or(0, |it| it * 2))]);

    let values = App::builder(2).scope(async |app| (app.scaled().copied(), *app.doubled()));
    assert_eq!(values.await.unwrap(), (Some(6), 12));
}

#[tokio::test]
async fn raw_identifiers_get_plain_names() {
    #[lifespan]
    struct Type {
        #[resource(acquire = 1)]
        r#match: u8,
        #[resource(acquire = r#match + 1, after = [r#match])]
        größe: u8,
    }

    assert_eq!(steps::<Type>(), ["match", "größe"]);
    let sum = Type::builder()
        .with_match(5)
        .scope(async |app| app.r#match() + *Handle::link(&app).field::<r#type::Größe>().unwrap());
    assert_eq!(sum.await.unwrap(), 11);
}

#[tokio::test]
async fn debug_can_be_derived_above_or_below_the_attribute() {
    #[derive(Debug)]
    #[lifespan]
    struct Above {
        #[input]
        port: Option<u16>,
        #[hook(on_startup = ())]
        ready: (),
    }

    #[lifespan]
    #[derive(Debug)]
    struct Below {
        #[mount(with = Above::builder(Some(80)))]
        above: Above,
    }

    let text = Below::builder().scope(async |app| format!("{app:?}")).await.unwrap();
    assert_eq!(text, "Below { above: Above { port: Some(80), ready: _ } }");
}

#[tokio::test]
async fn a_struct_may_have_no_fields() {
    #[lifespan]
    struct Unit;

    #[lifespan]
    struct Empty {}

    assert_eq!(Unit::builder().scope(async |_| 1).await.unwrap(), 1);
    assert_eq!(Empty::builder().scope(async |_| 2).await.unwrap(), 2);
}

#[tokio::test]
async fn a_library_can_wrap_the_attribute_and_point_it_at_its_own_export() {
    macro_rules! service {
        ($name:ident { $($fields:tt)* }) => {
            #[$crate::placement::exported::lifespan(crate = $crate::placement::exported)]
            struct $name { $($fields)* }
        };
    }
    service!(App {
        #[input]
        base: u8,
        #[resource(acquire = async { base + 1 }.await, release = assert_eq!(next, 2))]
        next: u8,
    });

    assert_eq!(App::builder(1).scope(async |app| *app.next()).await.unwrap(), 2);
}

#[test]
fn a_struct_may_stand_in_a_generic_method_a_closure_or_a_constant() {
    trait Names {
        fn names<T>(_: T) -> Vec<&'static str> {
            #[lifespan]
            struct App {
                #[resource(acquire = Self::plan().to_string())]
                in_method: String,
            }
            steps::<App>()
        }
    }
    impl Names for () {}

    const NAMES: fn() -> Vec<&'static str> = || {
        #[lifespan]
        struct App {
            #[input]
            in_constant: u8,
        }
        steps::<App>()
    };

    assert_eq!([<()>::names(0), NAMES()], [["in_method"], ["in_constant"]]);
}

#[tokio::test]
async fn a_field_may_have_any_type_and_any_inert_attribute() {
    macro_rules! pair {
        ($ty:ty) => {
            ($ty, $ty)
        };
    }

    #[lifespan]
    #[non_exhaustive]
    #[repr(C)]
    struct App {
        #[resource(acquire = (1, 2))]
        #[doc(alias = "couple")]
        from_macro: pair!(u8),
        #[resource(acquire = [from_macro.1; 4])]
        #[deprecated = "read `from_macro`"]
        array: [u8; 2 * size_of::<u16>()],
        #[resource(acquire = Box::new(|text| text.trim()))]
        trim: Box<dyn for<'a> Fn(&'a str) -> &'a str + Send + Sync>,
        #[resource(acquire = (|text| text, Box::new(|_| ())))]
        #[expect(clippy::type_complexity, reason = "both kinds of signature may elide a lifetime")]
        elided: (fn(&str) -> &str, Box<dyn Fn(std::borrow::Cow<'_, str>) + Send + Sync>),
        #[resource(acquire = &7)]
        #[rustfmt::skip]
        shown: &'static (dyn std::fmt::Display + Sync),
        #[resource(acquire = format!("{}{shown}{}", trim(" a "), array[3]))]
        #[expect(non_snake_case, reason = "the level covers all that is generated")]
        camelCase: <str as ToOwned>::Owned,
    }

    assert_eq!(App::builder().scope(async |app| app.camelCase().clone()).await.unwrap(), "a72");
}
