//! A plan as text and as Mermaid.

use lifespan::{Task, lifespan};

#[lifespan]
struct Site {
    #[input]
    r#type: u8,
    #[resource(acquire = *r#type)]
    com_: u8,
}

/// Names that mean something to Mermaid, or to the Markdown in its labels.
#[lifespan(concurrent)]
struct Awkward {
    #[input]
    end: u8,
    #[resource(acquire = ())]
    _guard_: (),
    #[resource(acquire = *end)]
    größe: u8,
    #[mount(with = Site::builder(*größe))]
    www: Site,
    #[hook(on_startup = (), after = [www, end])]
    graph: (),
    #[per_request(acquire = *end)]
    class_def: u8,
    #[task(run = stop.await, after = [www])]
    click: Task,
}

#[test]
fn as_text_each_field_has_its_kind_and_what_it_needs() {
    let expected = "\
Awkward (concurrent)
  end        input
  _guard_    resource
  größe      resource     needs end
  www        mount        needs größe
  www.type   input        needs www
  www.com_   resource     needs www, www.type
  graph      hook         needs end, www
  class_def  per_request  needs end
  click      task         needs www
";
    assert_eq!(Awkward::plan().to_string(), expected);
}

#[test]
fn as_mermaid_names_stay_text() {
    let expected = r#"flowchart TD
    n0(["end"])
    n1["_guard#95;"]
    n2["größe"]
    n3["www"]
    n4(["www.type"])
    n5["www.com#95;"]
    n7{{"graph"}}
    n8[/"class_def"/]
    n9[["click"]]
    n0 --> n2
    n2 --> n3
    n3 --> n4
    n3 --> n5
    n4 --> n5
    n0 --> n7
    n3 --> n7
    n0 --> n8
    n3 --> n9
"#;
    assert_eq!(Awkward::plan().mermaid(), expected);
}
