//! The CPU time of `cargo check` after an edit, beside the same state written by hand.
//!
//! Each field is acquired and released with an `.await`, and has an accessor and an extractor. The
//! hand-written state has nothing more: no overrides, no timeouts, no unwinding of a failed start.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::load::output;
use crate::measure::in_turns;
use crate::table::{Target, Unit, row};

const SIZES: [usize; 3] = [10, 100, 500];
const ROUNDS: usize = 5;

/// The source of `state.rs`, from the number of fields and the edit to the middle one.
type State = fn(usize, usize) -> String;

const PACKAGES: [(&str, State); 2] = [("declared", declared), ("by_hand", by_hand)];

pub fn run() -> Result<()> {
    let workspace = tempfile::tempdir()?;
    let workspace = workspace.path();
    create(workspace)?;

    let mut results = Vec::new();
    for fields in SIZES {
        let packages = PACKAGES.map(|(name, state)| Package { workspace, name, state, fields });
        for package in &packages {
            package.edit_field(0)?;
            package.edit_handler(0)?;
            package.check()?;
        }
        // Each edit differs from the last in length too, as typing does.
        let mut edits = PACKAGES.map(|_| [7, 1000].into_iter().cycle());
        let [ours, theirs] = in_turns(ROUNDS, |turn| {
            let (package, edit) = (&packages[turn], edits[turn].next().unwrap_or_default());
            package.edit_handler(edit)?;
            let handler = package.check()?;
            package.edit_field(edit)?;
            Ok([handler, package.check()?])
        })?;
        for (index, edited) in ["a handler", "a field"].into_iter().enumerate() {
            let work = format!("{fields} fields, after editing {edited}");
            row(&work, ours[index], "by hand", theirs[index], Unit::Seconds, Target::Within(1.5));
        }
        results.push(ours);
    }

    for (index, edited) in ["a handler", "a field"].into_iter().enumerate() {
        let [early, late] = [0, 1].map(|from| {
            (results[from + 1][index] - results[from][index])
                / (SIZES[from + 1] - SIZES[from]) as f64
        });
        let work = format!("each field from 100 to 500, after editing {edited}");
        row(&work, late, "each from 10 to 100", early, Unit::Seconds, Target::Within(1.5));
    }
    Ok(())
}

fn create(workspace: &Path) -> Result<()> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let members = PACKAGES.map(|(name, _)| name);
    let manifest = format!("workspace = {{ resolver = '3', members = {members:?} }}");
    fs::write(workspace.join("Cargo.toml"), manifest)?;
    fs::copy(repository.join("Cargo.lock"), workspace.join("Cargo.lock"))?;

    let ours = format!("lifespan-runtime.path = {:?}", repository.join("lifespan-runtime"));
    for (name, dependency) in members.into_iter().zip([ours.as_str(), ""]) {
        fs::create_dir_all(workspace.join(name).join("src"))?;
        let manifest = format!(
            "package = {{ name = '{name}', edition = '2024' }}\n\
             [dependencies]\naxum = '0.8'\n{dependency}"
        );
        fs::write(workspace.join(name).join("Cargo.toml"), manifest)?;
        fs::write(workspace.join(name).join("src/lib.rs"), "")?;
    }
    Ok(())
}

struct Package<'a> {
    workspace: &'a Path,
    name: &'a str,
    state: State,
    fields: usize,
}

impl Package<'_> {
    fn edit_handler(&self, edit: usize) -> Result<()> {
        self.write("lib.rs", library(edit))
    }

    fn edit_field(&self, edit: usize) -> Result<()> {
        self.write("state.rs", (self.state)(self.fields, edit))
    }

    fn write(&self, file: &str, source: String) -> Result<()> {
        Ok(fs::write(self.workspace.join(self.name).join("src").join(file), source)?)
    }

    fn check(&self) -> Result<f64> {
        let before = cpu_time_of_children()?;
        let mut cargo = Command::new("cargo");
        cargo.args(["check", "--package", self.name]).current_dir(self.workspace);
        output(cargo.env_remove("CARGO_TARGET_DIR").env("CARGO_INCREMENTAL", "1"))?;
        Ok(cpu_time_of_children()? - before)
    }
}

fn cpu_time_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn library(edit: usize) -> String {
    format!(
        r#"
        pub mod state;

        pub struct Pool(usize);

        impl Pool {{
            pub async fn open(_url: &str, size: usize) -> std::io::Result<Self> {{ Ok(Self(size)) }}
            pub async fn close(&self) {{}}
        }}

        pub fn router() -> axum::Router<state::State> {{
            axum::Router::new().route("/", axum::routing::get(size))
        }}

        async fn size(pool: state::First<'_>) -> String {{ (pool.0 + {edit}).to_string() }}
        "#
    )
}

/// Each field's number, and the size that it is opened with.
fn pools(fields: usize, edit: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..fields).map(move |n| (n, if n == fields / 2 { edit } else { 1 }))
}

fn declared(fields: usize, edit: usize) -> String {
    let fields = pools(fields, edit).map(|(n, size)| {
        format!(
            "#[resource(acquire = Pool::open(url, {size}).await?, release = pool{n}.close().await)]
             pool{n}: Pool,\n"
        )
    });
    format!(
        "use crate::Pool;
         pub type State = lifespan::Link<App>;
         pub type First<'a> = app::Pool0<'a>;

         #[lifespan::lifespan]
         pub struct App {{
             #[input]
             url: String,
             {}
         }}",
        String::from_iter(fields)
    )
}

fn by_hand(fields: usize, edit: usize) -> String {
    let pools = pools(fields, edit);
    let each = |line: &dyn Fn(usize, usize) -> String| {
        String::from_iter(pools.clone().map(|(n, size)| line(n, size) + "\n"))
    };
    let declarations = each(&|n, _| format!("pool{n}: Pool,"));
    let acquires = each(&|n, size| format!("let pool{n} = Pool::open(&url, {size}).await?;"));
    let names = each(&|n, _| format!("pool{n},"));
    let releases = each(&|n, _| format!("self.pool{}.close().await;", fields - 1 - n));
    let accessors = each(&|n, _| format!("pub fn pool{n}(&self) -> &Pool {{ &self.pool{n} }}"));
    let extractors = extractor("Url", "url", "String")
        + &each(&|n, _| extractor(&format!("Pool{n}"), &format!("pool{n}"), "Pool"));
    format!(
        "use crate::Pool;
         use axum::{{extract::FromRequestParts, http::request::Parts}};
         use std::{{convert::Infallible, ops::Deref, sync::Arc}};
         pub type State = Arc<App>;
         pub type First<'a> = Pool0;

         pub struct App {{ url: String, {declarations} }}

         impl App {{
             pub async fn start(url: String) -> std::io::Result<Self> {{
                 {acquires}
                 Ok(Self {{ url, {names} }})
             }}
             pub async fn stop(self) {{ {releases} }}
             pub fn url(&self) -> &String {{ &self.url }}
             {accessors}
         }}
         {extractors}"
    )
}

fn extractor(name: &str, accessor: &str, ty: &str) -> String {
    format!(
        "pub struct {name}(State);

         impl Deref for {name} {{
             type Target = {ty};
             fn deref(&self) -> &{ty} {{ self.0.{accessor}() }}
         }}

         impl FromRequestParts<State> for {name} {{
             type Rejection = Infallible;
             async fn from_request_parts(_: &mut Parts, app: &State) -> Result<Self, Infallible> {{
                 Ok(Self(app.clone()))
             }}
         }}\n"
    )
}
