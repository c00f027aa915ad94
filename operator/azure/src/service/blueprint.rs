//! From the cluster and the survey to the two graphs, and to where each Service stands.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{Observed, Wanted};
use plimsoll_service::Side;
use serde_json::Value;

use super::addresses::Addresses;
use super::balancer::{Balancer, withdraw_rules};
use super::draft::Draft;
use super::intake::{Orders, take_orders};
use super::machines::Machines;
use super::order::Order;
use super::security::Security;
use super::sheet::{Key, Sheet};
use super::{Cluster, Setbacks, Standing, Stem, Survey, Tenant, whereabouts};
use crate::kinds::{FRONTENDS, RULES};
use crate::{Id, Plan, Problem, State, text};

#[derive(Debug)]
pub struct Blueprint {
    pub wanted: Wanted<Id>,
    pub observed: Observed<Id>,
    /// Of each Service, before the plan runs.
    pub standings: BTreeMap<Stem, Standing>,
    /// For each shared document, the Services whose changes are in its write.
    pub(super) authors: BTreeMap<Id, BTreeSet<Stem>>,
    pub(super) affected: BTreeMap<Id, BTreeSet<Stem>>,
    /// The interfaces that are known to have had a Node. None if the machines could not be read.
    pub(super) node_interfaces: Option<BTreeSet<Id>>,
    /// The shared documents whose last write is under way, or has failed.
    pub(super) unsettled: Vec<Id>,
}

impl Blueprint {
    pub fn build(cluster: &Cluster, survey: &Survey, setbacks: &Setbacks) -> Self {
        let sheets = [Side::External, Side::Internal].map(|side| Sheet::new(cluster, survey, side));
        let mut draft = Draft::new(cluster, survey, setbacks, whereabouts::misplaced(cluster, survey, &sheets));
        draft.exposed = exposed(&draft, &sheets[0]);
        let mut addresses = Addresses::new(cluster, survey);
        let orders = take_orders(&mut draft, &sheets, &mut addresses);
        addresses.ask(&mut draft);

        let mut machines = Machines::new(&draft);
        let mut security = Security::new(&draft);
        let kept = sheets.each_ref().map(|sheet| kept(&mut draft, sheet, &orders));
        for (sheet, kept) in sheets.iter().zip(&kept) {
            let ordered: Vec<&Order> = orders.values().filter(|order| order.settings.side() == sheet.side).collect();
            let balancer = Balancer::new(&draft, sheet, ordered.clone(), kept, &machines);
            balancer.ask(&mut draft, &mut machines);
            if sheet.side == Side::External {
                addresses.release(&mut draft, |stem| kept.contains(stem), |ip| is_stuck(ip, sheet, &balancer));
            }
            for order in ordered {
                // A load balancer that has failed goes on serving the addresses that it had.
                let is_in_force = draft.state(sheet.id) == State::Failed
                    && order.is_published()
                    && order.parts.iter().all(|part| sheet.has(part));
                if is_in_force || !draft.notes(&order.tenant.stem).needs.contains(sheet.id) {
                    security.add(&mut draft, sheet, order);
                }
            }
            kept.iter()
                .filter_map(|stem| cluster.tenants.get(stem))
                .for_each(|held| security.follow(&mut draft, sheet, held));
        }
        machines.ask(&mut draft);
        for tenant in cluster.tenants.values().filter(|tenant| !cluster.is_held_still(&tenant.stem)) {
            if draft.must_narrow(tenant) {
                for sheet in &sheets {
                    security.narrow(&mut draft, sheet, tenant);
                }
            }
            security.close_ports(&mut draft, &sheets[1], tenant);
        }
        security.retire_inherited(&mut draft, &sheets);
        security.ask(&mut draft, &kept);

        let standing = |tenant: &Tenant| Standing::of(&draft, &sheets, tenant, orders.get(&tenant.stem));
        let standings = cluster.tenants.iter().map(|(stem, tenant)| (stem.clone(), standing(tenant))).collect();
        let shared = sheets.iter().map(|sheet| sheet.id).chain([&cluster.site.security_group]);
        let unsettled = shared.filter(|id| draft.state(id) != State::Succeeded).cloned().collect();
        let Draft { wanted, observed, authors, affected, .. } = draft;
        Self { wanted, observed, standings, authors, affected, node_interfaces: machines.node_interfaces, unsettled }
    }

    /// Only takes access away, through whichever shared documents a partial survey has.
    pub fn narrowing(cluster: &Cluster, survey: &Survey, setbacks: &Setbacks) -> Self {
        let sheets = [Side::External, Side::Internal].map(|side| Sheet::new(cluster, survey, side));
        let mut draft = Draft::new(cluster, survey, setbacks, BTreeMap::new());
        draft.is_partial = true;
        draft.exposed = exposed(&draft, &sheets[0]);
        for sheet in &sheets {
            withdraw_rules(&mut draft, sheet);
        }
        let mut security = Security::new(&draft);
        for tenant in cluster.tenants.values().filter(|tenant| !cluster.is_held_still(&tenant.stem)) {
            for sheet in &sheets {
                security.narrow(&mut draft, sheet, tenant);
            }
            security.close_ports(&mut draft, &sheets[1], tenant);
        }
        security.ask_only_for_narrowing(&mut draft);
        let unsettled = sheets.iter().map(|sheet| sheet.id).chain([&cluster.site.security_group]).cloned().collect();
        let Draft { wanted, observed, authors, affected, .. } = draft;
        Self { wanted, observed, standings: BTreeMap::new(), authors, affected, node_interfaces: None, unsettled }
    }

    pub fn plan(&self) -> Result<Plan, Problem> {
        // Only what was found, or is ours to create, is ever asked for.
        plimsoll_engine::plan(&self.wanted, &self.observed)
            .map_err(|refusal| Problem::invalid(format!("There is no plan ({refusal:?}). Report this as a bug.")))
    }
}

fn exposed(draft: &Draft, public: &Sheet) -> BTreeSet<Stem> {
    let has_rules =
        |tenant: &Tenant| public.of(&tenant.stem, RULES).next().is_some() || draft.may_hide(public.id, tenant);
    let internal = draft.cluster.tenants.values().filter(|tenant| tenant.access.bars(Side::External));
    internal.filter(|tenant| has_rules(tenant)).map(|tenant| tenant.stem.clone()).collect()
}

/// The Services whose parts on this side stay as they are. After a switch, the old side serves until the new address
/// is published.
fn kept(draft: &mut Draft, sheet: &Sheet, orders: &Orders) -> BTreeSet<Stem> {
    let has_failed = draft.state(sheet.id) == State::Failed;
    let mut kept = BTreeSet::new();
    for (stem, tenant) in &draft.cluster.tenants {
        let keeps = match orders.get(stem) {
            Some(order) => order.settings.side() != sheet.side && !order.is_published(),
            // Parts that never worked may be why the load balancer has failed.
            None if has_failed && draft.setbacks.keeps_out(stem) && !sheet.serves(draft.survey, tenant) => false,
            None => !tenant.is_leaving() || draft.holds(stem),
        };
        if keeps {
            kept.insert(stem.clone());
        }
        let is_unsure = sheet.may_be_our_write() && draft.may_hide_leftovers(sheet.id, tenant);
        if is_unsure || keeps && orders.contains_key(stem) && sheet.knows(stem) {
            draft.notes(stem).leftovers.insert(sheet.id.clone());
        }
    }
    kept
}

/// Whether a public IP stays attached to something, whatever this pass does.
fn is_stuck(ip: &Value, sheet: &Sheet, balancer: &Balancer) -> bool {
    let user = &ip["properties"]["ipConfiguration"];
    let frontend = Key::new(FRONTENDS, text(&user["id"]).rsplit('/').next().unwrap_or_default());
    if Id::of(user).as_ref() == Some(sheet.id) {
        sheet.parts.contains_key(&frontend) && !balancer.dropped.contains(&frontend)
    } else {
        !user.is_null() || !ip["properties"]["natGateway"].is_null()
    }
}
