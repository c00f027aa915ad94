//! The network, its NAT and its subnets.

use plimsoll_crds::{StackType, SubnetPurpose, SubnetSpec};
use plimsoll_engine::{Wanted, changed_fields};
use serde_json::{Value, json};

use super::sharing::Release;
use super::{Settings, Survey, subnet_rules};
use crate::{Id, Mark, Problem, Reason, items, subnets};

/// Adds the network's resources. Returns remarks on settings that a borrowed resource does not have.
pub(super) fn add(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<Vec<String>, Problem> {
    let mut remarks = add_network(wanted, settings, survey)?;
    for (id, subnet) in &settings.subnets {
        remarks.extend(add_subnet(wanted, settings, survey, id, subnet)?);
    }
    Ok(remarks)
}

/// Whether the network has, or will have, a subnet of its own in every region.
pub(super) fn is_auto_mode(settings: &Settings, survey: &Survey) -> bool {
    match survey.get(&settings.location().network()) {
        Some(network) => network["autoCreateSubnetworks"] == true,
        None => settings.network.auto_create_subnetworks.unwrap_or(!has_ipv6(settings)),
    }
}

fn has_ipv6(settings: &Settings) -> bool {
    settings.subnets.iter().any(|(_, subnet)| subnet.stack_type != StackType::Ipv4Only)
}

/// The subnets that the spec declares for VMs in its region; else the one that VMs get by default, if that is clear.
pub(super) fn vm_subnets(settings: &Settings, survey: &Survey) -> Vec<Id> {
    let location = settings.location();
    let declared: Vec<Id> = declared_for_vms(settings, survey).cloned().collect();
    if !declared.is_empty() {
        return declared;
    }
    if is_auto_mode(settings, survey) {
        return vec![location.auto_subnet()];
    }
    let network = survey.get(&location.network());
    let mut existing = network.map(|network| subnets::in_region(network, &location.regional())).unwrap_or_default();
    existing.retain(|id| survey.get(id).is_none_or(subnets::can_hold_vms));
    if existing.len() == 1 { existing } else { Vec::new() }
}

/// Refuses a cluster whose machines would have nowhere to go.
pub(super) fn check_room_for_vms(settings: &Settings, survey: &Survey, release: &Release) -> Result<(), Problem> {
    let location = settings.location();
    let existing = survey.get(&location.network()).map(|network| subnets::in_region(network, &location.regional()));
    // A host project's other subnets may be unreadable, and get the benefit of the doubt.
    let lasts = |id: &Id| !release.released.contains(id) && survey.get(id).is_none_or(subnets::can_hold_vms);
    if is_auto_mode(settings, survey)
        || first_declared_for_vms(settings, survey).is_some()
        || existing.unwrap_or_default().iter().any(lasts)
    {
        return Ok(());
    }
    Err(Problem::new(
        Reason::SubnetNotFound,
        format!(
            "The custom-mode network {} has no subnet for VMs in {}. Add one to spec.network.subnets.",
            location.network, location.region
        ),
    ))
}

pub(super) fn first_declared_for_vms<'a>(settings: &'a Settings, survey: &Survey) -> Option<&'a Id> {
    declared_for_vms(settings, survey).next()
}

fn declared_for_vms<'a>(settings: &'a Settings, survey: &Survey) -> impl Iterator<Item = &'a Id> {
    let holds_vms =
        |id: &Id, spec: &SubnetSpec| survey.get(id).map_or(subnets::is_declared_for_vms(spec), subnets::can_hold_vms);
    let (declared, region) = (settings.subnets.iter(), settings.location().regional());
    declared.filter(move |(id, spec)| id.scope == region && holds_vms(id, spec)).map(|(id, _)| id)
}

fn add_network(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Result<Vec<String>, Problem> {
    let Settings { layout, mark, network: spec, .. } = settings;
    let id = layout.location.network();
    let mut body = json!({
        "description": mark.to_string(),
        "autoCreateSubnetworks": spec.auto_create_subnetworks.unwrap_or(is_auto_mode(settings, survey)),
        "mtu": spec.mtu,
    });
    if has_ipv6(settings) {
        body["enableUlaInternalIpv6"] = true.into();
    }

    let mut remarks = Vec::new();
    let shared_vpc = layout.location.is_shared_vpc();
    let found = survey.get(&id);
    match found {
        None if shared_vpc => {
            let message = format!(
                "The host project {} has no network {}, and a shared VPC is never created. Correct spec.network.",
                id.project, id.name
            );
            return Err(Problem::new(Reason::NetworkNotFound, message));
        }
        Some(found) if shared_vpc || !mark.is_on(found) => {
            // The schema fills in a default MTU, so only another value shows that the user asked for it.
            let is_asked_for = |field: &str| match field {
                "mtu" => spec.mtu != plimsoll_crds::NetworkSpec::default().mtu,
                "autoCreateSubnetworks" => spec.auto_create_subnetworks.is_some(),
                _ => true,
            };
            remarks.extend(differences(&id, found, &body, is_asked_for));
            wanted.borrow(id);
        }
        _ => drop(wanted.manage(id, body)),
    }

    // A network that Plimsoll did not make has its owner's way out to the internet.
    if !shared_vpc && found.is_none_or(|found| Mark::on(found).is_some()) {
        remarks.extend(add_router(wanted, settings, survey));
    } else if spec.min_ports_per_vm != plimsoll_crds::NetworkSpec::default().min_ports_per_vm {
        remarks.push(format!(
            "minPortsPerVm does not apply, since the existing network {} gets no NAT",
            layout.location.network
        ));
    }
    Ok(remarks)
}

fn add_router(wanted: &mut Wanted<Id>, settings: &Settings, survey: &Survey) -> Option<String> {
    let (id, name) = (settings.layout.router(), settings.layout.nat());
    let found = survey.get(&id);
    let (ours, mut nats): (Vec<Value>, Vec<Value>) =
        found.map_or(&[][..], |router| items(&router["nats"])).iter().cloned().partition(|nat| nat["name"] == name);

    // Every cluster on the network repairs the NAT, but only the router's maker sizes it, or they would take turns.
    let asked = settings.network.min_ports_per_vm;
    let theirs = ours.first().filter(|_| found.is_some_and(|router| !settings.mark.is_on(router)));
    let min_ports = theirs.and_then(|nat| nat["minPortsPerVm"].as_i64()).unwrap_or(asked);
    let remark =
        (min_ports != asked).then(|| format!("{id} belongs to another cluster, and keeps minPortsPerVm {min_ports}"));

    nats.push(json!({
        "name": name,
        "natIpAllocateOption": "AUTO_ONLY",
        "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
        "minPortsPerVm": min_ports,
    }));
    let network = settings.location().network().link();
    wanted.manage(id, json!({"description": settings.mark.to_string(), "network": network, "nats": nats}));
    remark
}

fn add_subnet(
    wanted: &mut Wanted<Id>,
    settings: &Settings,
    survey: &Survey,
    id: &Id,
    spec: &SubnetSpec,
) -> Result<Option<String>, Problem> {
    let location = settings.location();
    let missing = |fix: &str| {
        Problem::new(Reason::SubnetNotFound, format!("{id} does not exist in project {}. {fix}.", id.project))
    };
    let found = survey.get(id);
    let body = subnet_body(settings, spec, found);
    match found {
        Some(found) => {
            subnets::check_network(id, found, &location.network())?;
            if location.is_shared_vpc() || !settings.mark.is_on(found) {
                wanted.borrow(id.clone());
                return Ok(differences(id, found, &body, |field| match field {
                    "description" | "ipv6AccessType" => false,
                    "purpose" => !subnets::is_declared_for_vms(spec),
                    "secondaryIpRanges" => !spec.secondary_cidr_blocks.is_empty(),
                    "privateIpGoogleAccess" => spec.private_google_access,
                    "stackType" => spec.stack_type != StackType::Ipv4Only,
                    _ => true,
                }));
            }
        }
        None if location.is_shared_vpc() => {
            return Err(missing("Subnets of a shared VPC are never created; correct the name"));
        }
        None if id.name == location.network
            && survey.get(&location.network()).is_none()
            && is_auto_mode(settings, survey) =>
        {
            wanted.borrow_by_product(id.clone(), location.network());
            return Ok(None);
        }
        None if spec.cidr_block.is_none() && spec.stack_type != StackType::Ipv6Only => {
            return Err(missing("Correct its name, or give it a cidrBlock to have it created"));
        }
        None => subnet_rules::check_new(settings, survey, id, &body)?,
    }
    let prefix = settings.range_key(spec, "");
    let owned = settings.record.ranges.iter().filter_map(|key| key.strip_prefix(&prefix)).map(str::to_owned);
    wanted.manage(id.clone(), body).own(crate::kinds::Subnet::SECONDARY_RANGES, owned);
    Ok(None)
}

fn subnet_body(settings: &Settings, spec: &SubnetSpec, found: Option<&Value>) -> Value {
    let mut body = json!({
        "description": settings.mark.after(spec.description.as_deref()),
        "network": settings.location().network().link(),
        "purpose": spec.purpose.to_string(),
        "stackType": spec.stack_type.to_string(),
        "privateIpGoogleAccess": spec.private_google_access,
    });
    if let Some(range) = &spec.cidr_block {
        body["ipCidrRange"] = range.as_str().into();
    }
    let is_ours = |name: &str| {
        spec.secondary_cidr_blocks.contains_key(name)
            || settings.record.ranges.contains(&settings.range_key(spec, name))
    };
    let existing = found.map_or(&[][..], |subnet| items(&subnet["secondaryIpRanges"]));
    let foreign = existing.iter().filter(|range| !range["rangeName"].as_str().is_some_and(is_ours)).cloned();
    let ours = spec.secondary_cidr_blocks.iter().map(|(name, range)| json!({"rangeName": name, "ipCidrRange": range}));
    let ranges: Vec<Value> = ours.chain(foreign).collect();
    if !ranges.is_empty() {
        body["secondaryIpRanges"] = ranges.into();
    }
    let proxy_only =
        matches!(spec.purpose, SubnetPurpose::RegionalManagedProxy | SubnetPurpose::InternalHttpsLoadBalancer);
    if proxy_only {
        body["role"] = "ACTIVE".into();
    }
    // A proxy-only subnet has no flow logs, not even to turn off.
    if let Some(enable) = spec.enable_flow_logs.filter(|enable| *enable || !proxy_only) {
        body["logConfig"] = json!({"enable": enable});
    }
    if spec.stack_type != StackType::Ipv4Only && found.is_none_or(|subnet| subnet["ipv6AccessType"].is_null()) {
        body["ipv6AccessType"] = "INTERNAL".into();
    }
    body
}

/// How a borrowed resource differs from the spec, in the fields that the user asked for.
fn differences(id: &Id, found: &Value, body: &Value, is_asked_for: impl Fn(&str) -> bool) -> Option<String> {
    let changes = changed_fields(id, found, body);
    let asked: Vec<String> = changes.iter().filter(|c| is_asked_for(c.field.path)).map(ToString::to_string).collect();
    (!asked.is_empty()).then(|| format!("{id} is not this cluster's, so it is not changed ({})", asked.join(", ")))
}
