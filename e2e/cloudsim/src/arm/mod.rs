//! Azure Resource Manager. `docs/contributor/emulator-azure.md` describes its behaviour.

mod auth;
mod call;
mod commit;
pub mod control;
mod draft;
mod error;
mod front;
mod id;
mod ip;
mod kinds;
mod operations;
mod places;
mod read;
pub mod schema;
pub mod seed;
mod store;
pub mod switches;
mod throttle;
mod traffic;
mod view;
mod write;

use std::collections::BTreeMap;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::any;

use crate::block::Block;
use crate::world::Shared;
use switches::AzureSwitches;

const MOST_BODY_BYTES: usize = 4 << 20;

/// The state of every subscription.
#[derive(Debug)]
pub struct Arm {
    pub credentials: auth::Credentials,
    pub operations: operations::Operations,
    pub switches: AzureSwitches,
    pub traffic: traffic::Traffic,
    store: store::Store,
    /// What lagging lists show.
    snapshot: store::Store,
    /// Of the machines that were given one. The others run.
    power: BTreeMap<id::Id, read::PowerState>,
    public: ip::PublicRanges,
    throttle: throttle::Throttle,
}

impl Arm {
    pub fn new(switches: AzureSwitches, block: &Block) -> Result<Self, String> {
        let mut arm = Self {
            credentials: auth::Credentials::default(),
            operations: operations::Operations::default(),
            switches,
            traffic: traffic::Traffic::default(),
            store: store::Store::default(),
            snapshot: store::Store::default(),
            power: BTreeMap::new(),
            public: ip::PublicRanges::new(block.azure_public()),
            throttle: throttle::Throttle::default(),
        };
        arm.seed(block.azure_network()).map_err(|error| error.message)?;
        Ok(arm)
    }

    /// Keeps the present state for lists that are to lag.
    pub fn take_snapshot(&mut self) {
        self.snapshot = self.store.clone();
    }
}

pub fn routes() -> Router<Shared> {
    let api = any(front::serve).layer(DefaultBodyLimit::max(MOST_BODY_BYTES));
    auth::routes().route("/subscriptions/{*path}", api)
}
