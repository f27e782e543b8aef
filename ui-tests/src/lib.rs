//! What the cases in `cases/` are written against. They are compiled and never run.

use std::io::Result;

use lifespan::BoxError;
pub use lifespan::{Handle, Link, Stop, Task, lifespan};

#[lifespan]
#[derive(Debug)]
pub struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
    #[per_request(acquire = db.begin().await?)]
    tx: Transaction,
}

#[lifespan]
pub struct Billing {
    #[resource(acquire = "EUR".into())]
    currency: String,
}

#[lifespan]
pub struct Settings {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
}

#[derive(Debug, Default)]
pub struct Config {
    pub url: String,
    pub caching: bool,
}

#[derive(Clone, Debug)]
pub struct Pool;

impl Pool {
    pub async fn connect() -> Result<Self> {
        Ok(Self)
    }

    pub async fn open(_url: &str) -> Result<Self> {
        Ok(Self)
    }

    pub async fn lazy() -> Self {
        Self
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(())
    }

    pub async fn execute(&self, _query: &str) -> Result<u64> {
        Ok(0)
    }

    pub async fn is_writable(&self) -> Result<bool> {
        Ok(true)
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction)
    }

    pub fn size(&self) -> usize {
        1
    }

    pub async fn close(&self) {}
}

pub struct Pools;

impl lifespan::Provider for Pools {
    type Value = Pool;

    async fn acquire(&self, _: &lifespan::Cx<'static>) -> std::result::Result<Pool, BoxError> {
        Ok(Pool)
    }
}

pub struct Transactions;

impl lifespan::RequestProvider for Transactions {
    type Value = Transaction;

    async fn acquire(&self) -> std::result::Result<Transaction, BoxError> {
        Ok(Transaction)
    }
}

pub struct Transaction;

impl Transaction {
    pub async fn insert(&mut self, _row: &str) {}

    pub async fn commit(self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Jobs {}

impl Jobs {
    pub fn waiting(&self) -> usize {
        0
    }

    pub async fn run(self) {}

    pub async fn run_until(self, _stop: Stop) {}
}
