//! After any edit, valid or not, whoever gets in is allowed by the newest spec.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Instant;

use plimsoll_azure::PoolType;
use plimsoll_azure::service::{Failures, Phase};
use plimsoll_engine::parts::patched;
use plimsoll_service::Side;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::packets::{NETWORK, Packet, TAG, is_within};
use crate::plans::INTERNAL;
use crate::world::{Unreadable, World, annotate, delete, service};

const DENY: &str = "azure-deny-all-except-load-balancer-source-ranges";
const PORTS: [(&str, u64); 4] = [("Tcp", 80), ("Udp", 80), ("Tcp", 443), ("Tcp", 15021)];
const RANGES: [&str; 5] = ["198.51.100.0/24", "198.51.100.0/28", "10.0.2.32/27", "10.0.2.32/30", "0.0.0.0/0"];
const SOURCES: [&str; 7] =
    ["198.51.100.1", "198.51.100.99", "198.18.0.1", "233.252.0.1", "10.0.2.33", "10.0.2.60", "10.0.2.70"];
/// A port and a service tag that Azure refuses.
const REFUSED: (u64, &str) = (666, "Narnia");

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exposure {
    Public,
    Internal,
    Unclear,
    Misspelt,
}

#[derive(Clone, Debug)]
enum Limit {
    None,
    InSpec(Vec<&'static str>),
    /// It may be empty.
    Annotated(Vec<&'static str>),
    Malformed(Vec<&'static str>),
    Misspelt,
    Tag,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    UnknownAnnotation,
    PrivateLink,
    MissingPublicIp,
    RefusedPort,
    RefusedTag,
}

#[derive(Clone, Debug)]
struct Spec {
    exposure: Exposure,
    ports: Vec<(&'static str, u64)>,
    limit: Limit,
    /// Annotations that are set to `true`.
    switches: Vec<&'static str>,
    flaw: Flaw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    None,
    Restart,
    BalancersBreak,
    BalancersBreakAtTheNextWrite,
    BalancersRefuseAll,
    /// Only the load balancer of one side takes no write.
    BalancerBreaks(Side),
    SecurityGroupBreaks,
    ReadsFail(Unreadable),
    Recovery,
    Deletion,
}

const ALL_PORTS: &str = "azure-load-balancer-enable-high-availability-ports";
const NO_FLOATING: &str = "azure-disable-load-balancer-floating-ip";

impl Spec {
    fn manifest(&self, number: u8) -> Value {
        let mut service = service(number, &self.switches.iter().map(|key| (*key, "true")).collect::<Vec<_>>());
        let refused = (self.flaw == Flaw::RefusedPort).then_some(("Tcp", REFUSED.0));
        let listed = |port: &(&str, u64)| {
            let place = PORTS.iter().position(|known| known == port).unwrap_or(PORTS.len());
            json!({"protocol": port.0.to_uppercase(), "port": port.1, "nodePort": 30000 + 10 * usize::from(number) + place})
        };
        service["spec"]["ports"] = self.ports.iter().chain(&refused).map(listed).collect();
        match self.exposure {
            Exposure::Public => {}
            Exposure::Internal => annotate(&mut service, INTERNAL.0, "true"),
            Exposure::Unclear => annotate(&mut service, INTERNAL.0, "yes"),
            Exposure::Misspelt => annotate(&mut service, "azure-loadbalancer-internal", "true"),
        }
        match &self.limit {
            Limit::None => {}
            Limit::InSpec(ranges) => service["spec"]["loadBalancerSourceRanges"] = json!(ranges),
            Limit::Annotated(ranges) => annotate(&mut service, "azure-allowed-ip-ranges", &ranges.join(",")),
            Limit::Malformed(ranges) => {
                annotate(&mut service, "load-balancer-source-ranges", &format!("{},office", ranges.join(",")));
            }
            Limit::Misspelt => annotate(&mut service, "azure-allowed-ip-range", RANGES[0]),
            Limit::Tag => annotate(&mut service, "azure-allowed-service-tags", TAG.0),
        }
        match (self.flaw, &self.limit) {
            (Flaw::UnknownAnnotation, _) => annotate(&mut service, "port_80_health-probe_timeout", "5"),
            (Flaw::PrivateLink, _) => annotate(&mut service, "azure-pls-create", "true"),
            (Flaw::MissingPublicIp, _) => annotate(&mut service, "azure-pip-name", "absent"),
            (Flaw::RefusedTag, Limit::InSpec(_)) => annotate(&mut service, "azure-allowed-service-tags", REFUSED.1),
            _ => {}
        }
        service
    }

    /// By the documentation.
    fn allows(&self, packet: Packet) -> bool {
        let is_inside = is_within(packet.source, NETWORK);
        let is_among = |ranges: &[&str]| ranges.iter().any(|range| is_within(packet.source, range));
        // Azure's default rules let the virtual network in.
        let by_default = is_inside && !self.switches.contains(&DENY);
        let has_source = match &self.limit {
            Limit::None => true,
            Limit::Annotated(ranges) if ranges.is_empty() => false,
            Limit::InSpec(ranges) | Limit::Annotated(ranges) => by_default || is_among(ranges),
            Limit::Malformed(ranges) => is_among(ranges),
            Limit::Misspelt => false,
            Limit::Tag => by_default || is_among(&[TAG.1]),
        };
        let has_all_ports = self.exposure != Exposure::Public && self.switches.contains(&ALL_PORTS);
        let has_port = has_all_ports || self.ports.contains(&(packet.protocol, packet.port));
        has_source && has_port && (is_inside || self.exposure == Exposure::Public)
    }
}

fn specs() -> impl Strategy<Value = Spec> {
    use Exposure::{Internal, Misspelt, Public, Unclear};
    let ranges = |fewest| subsequence(&RANGES, fewest..=2);
    let limit = prop_oneof![
        4 => Just(Limit::None),
        4 => ranges(1).prop_map(Limit::InSpec),
        2 => ranges(0).prop_map(Limit::Annotated),
        1 => ranges(0).prop_map(Limit::Malformed),
        1 => Just(Limit::Misspelt),
        1 => Just(Limit::Tag),
    ];
    let flaws =
        [Flaw::UnknownAnnotation, Flaw::PrivateLink, Flaw::MissingPublicIp, Flaw::RefusedPort, Flaw::RefusedTag];
    let flaw = prop_oneof![Just(Flaw::None), select(flaws.to_vec())];
    let exposure = select(&[Public, Public, Public, Internal, Internal, Internal, Unclear, Misspelt]);
    let switches = (subsequence(&[DENY], 0..=1), select(&[None, None, None, Some(ALL_PORTS), Some(NO_FLOATING)]));
    let switches = switches.prop_map(|(deny, forwarding)| deny.into_iter().chain(forwarding).collect());
    (exposure, subsequence(&PORTS, 1..=3), limit, switches, flaw)
        .prop_map(|(exposure, ports, limit, switches, flaw)| Spec { exposure, ports, limit, switches, flaw })
}

fn events() -> impl Strategy<Value = Event> {
    let mut rare = vec![Event::Restart, Event::Recovery, Event::Recovery, Event::Deletion];
    rare.extend([Event::BalancersBreak, Event::BalancersBreakAtTheNextWrite, Event::BalancersRefuseAll]);
    rare.extend([Unreadable::PublicIps, Unreadable::SecurityGroup].map(Event::ReadsFail));
    rare.push(Event::SecurityGroupBreaks);
    for side in [Side::External, Side::Internal] {
        rare.extend([Event::BalancerBreaks(side), Event::ReadsFail(Unreadable::Balancer(side))]);
    }
    prop_oneof![1 => Just(Event::None), 2 => select(rare)]
}

fn refusals(more: &[&str]) -> Vec<(String, String)> {
    let always = [format!(":{}", REFUSED.0), REFUSED.1.to_owned()];
    always.into_iter().chain(more.iter().map(|text| (*text).to_owned())).map(|text| (text, "No".to_owned())).collect()
}

fn apply(world: &mut World, event: Event, place: usize) {
    match event {
        Event::None => {}
        Event::Restart => world.failures = Failures::default(),
        Event::BalancersBreak => {
            world.store.break_down(&world.site.public_balancer);
            world.store.break_down(&world.site.internal_balancer);
        }
        Event::BalancersBreakAtTheNextWrite => {
            world.store.break_at_the_next_write(&world.site.public_balancer);
            world.store.break_at_the_next_write(&world.site.internal_balancer);
        }
        Event::BalancerBreaks(side) => world.store.break_at_the_next_write(world.site.balancer(side)),
        Event::SecurityGroupBreaks => world.store.break_at_the_next_write(&world.site.security_group),
        Event::ReadsFail(what) => world.unreadable.push(what),
        Event::BalancersRefuseAll => world.store.refusals = refusals(&["frontendIPConfigurations"]),
        Event::Recovery => {
            world.store.broken.clear();
            world.unreadable.clear();
            world.store.refusals = refusals(&[]);
        }
        Event::Deletion => delete(&mut world.services[place]),
    }
}

/// A packet from the virtual network reaches a pod exactly as one sent straight to it does, so a security rule cannot
/// stop the one alone. That leaves no way while neither the internal load balancer nor its pools can be written, unless
/// the Service itself asks for a rule that denies this port.
fn cannot_be_closed(world: &World, spec: Option<&Spec>, packet: Packet) -> bool {
    let is_out_of_reach = world.store.broken.contains_key(&world.site.internal_balancer)
        || world.unreadable.contains(&Unreadable::Balancer(Side::Internal));
    let asks_for_a_rule =
        |spec: &Spec| spec.exposure != Exposure::Public && spec.ports.contains(&(packet.protocol, packet.port));
    world.site.pool_type == PoolType::PodIp
        && is_within(packet.source, NETWORK)
        && is_out_of_reach
        && !spec.is_some_and(asks_for_a_rule)
}

fn lacks_the_security_group(world: &World) -> bool {
    world.store.broken.contains_key(&world.site.security_group) || world.unreadable.contains(&Unreadable::SecurityGroup)
}

/// Without the security group, a public load balancer that takes writes still closes a Service that was made internal.
fn needs_the_security_group(world: &World, spec: &Spec, packet: Packet) -> bool {
    let takes_writes = !world.store.broken.contains_key(&world.site.public_balancer)
        && !world.unreadable.contains(&Unreadable::Balancer(Side::External))
        && world.store.refusals == refusals(&[]);
    !takes_writes || spec.exposure == Exposure::Public || is_within(packet.source, NETWORK)
}

fn packets(destination: IpAddr) -> impl Iterator<Item = Packet> {
    let sources = SOURCES.into_iter().map(|source| source.parse().unwrap());
    sources.flat_map(move |source| PORTS.map(|(protocol, port)| Packet { source, destination, protocol, port }))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 320, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_one_gets_in_whom_the_newest_spec_keeps_out(
        pool_type in select(&["nodeIP", "nodeIP", "podIP"]),
        mut newest in [specs(), specs()],
        mut steps in prop::collection::vec((0..2_usize, specs(), events()), 1..8),
    ) {
        let mut world = World::new(pool_type);
        world.store.refusals = refusals(&[]);
        if pool_type == "podIP" {
            // A pod of the evaluator's answers on every port, which a rule for all ports would then rightly reach.
            let all = newest.iter_mut().chain(steps.iter_mut().map(|(_, spec, _)| spec));
            all.for_each(|spec| spec.switches.retain(|switch| *switch != ALL_PORTS));
        }
        world.services.extend([newest[0].manifest(1), newest[1].manifest(2)]);
        let mut addresses = [BTreeSet::<IpAddr>::new(), BTreeSet::new()];
        for (place, spec, event) in [(0, newest[0].clone(), Event::None)].into_iter().chain(steps) {
            let got_in: Vec<Packet> = addresses.iter().flatten().copied().flat_map(packets).filter(|packet| world.delivers(*packet)).collect();
            let (mut edited, service) = (spec.manifest([1, 2][place]), &mut world.services[place]);
            let records = service["metadata"]["annotations"].as_object().unwrap().iter();
            for (key, value) in records.filter(|(key, _)| key.starts_with("plimsoll.dev/")) {
                edited["metadata"]["annotations"][key] = value.clone();
            }
            service["metadata"]["annotations"] = edited["metadata"]["annotations"].take();
            service["spec"] = edited["spec"].take();
            newest[place] = spec;
            apply(&mut world, event, place);
            world.failures.retry_now(Instant::now());
            let story = world.settle();

            for (place, number) in [(0, 1), (1, 2)] {
                addresses[place].extend(world.address(number));
                let is_deleted = !world.services[place]["metadata"]["deletionTimestamp"].is_null();
                for packet in addresses[place].iter().copied().flat_map(packets) {
                    let is_allowed = !is_deleted && newest[place].allows(packet)
                        || lacks_the_security_group(&world) && needs_the_security_group(&world, &newest[place], packet)
                        || got_in.contains(&packet) && cannot_be_closed(&world, (!is_deleted).then_some(&newest[place]), packet);
                    prop_assert!(is_allowed || !world.delivers(packet), "{packet:?} gets to web-{number}:\n{story}");
                }
                // Closing everything would pass too.
                if world.unreadable.is_empty() && !lacks_the_security_group(&world) && world.phase(number) == &Phase::Ready {
                    let address = world.address(number).unwrap();
                    let is_meant = |packet: &Packet| {
                        is_within(packet.source, NETWORK) == is_within(address, NETWORK)
                            && newest[place].ports.contains(&(packet.protocol, packet.port))
                            && newest[place].allows(*packet)
                    };
                    for packet in packets(address).filter(is_meant) {
                        prop_assert!(world.delivers(packet), "{packet:?} does not get to web-{number}:\n{story}");
                    }
                }
            }
        }
    }
}

fn two_ports(annotations: &[(&str, &str)]) -> Value {
    let mut service = service(1, annotations);
    service["spec"]["ports"] = json!([{"port": 80, "nodePort": 30001}, {"port": 15021, "nodePort": 30002}]);
    service
}

fn remove_the_second_port(world: &mut World) {
    world.services[0]["spec"]["ports"].as_array_mut().unwrap().pop();
}

#[test]
fn a_refused_service_loses_what_the_edit_takes_away_and_keeps_the_rest() {
    let mut world = World::serving("nodeIP", two_ports(&[]));
    remove_the_second_port(&mut world);
    world.services[0]["spec"]["loadBalancerSourceRanges"] = json!([RANGES[0]]);
    annotate(&mut world.services[0], "azure-pls-create", "true");
    world.settle();
    let admits =
        [(SOURCES[0], 80), (SOURCES[0], 15021), (SOURCES[3], 80)].map(|(from, port)| world.admits(1, from, port));
    assert_eq!(admits, [true, false, false], "{}", world.problem(1));
}

#[test]
fn a_refused_service_that_loses_its_only_port_keeps_its_address_and_the_pool() {
    let mut world = World::serving("nodeIPConfiguration", service(1, &[]));
    let address = world.address(1);
    world.services[0]["spec"]["ports"][0]["port"] = 81.into();
    annotate(&mut world.services[0], "azure-pls-create", "true");
    let story = world.settle();
    assert!(!world.admits(1, SOURCES[0], 80) && !story.contains("network interface"), "{story}");
    annotate(&mut world.services[0], "azure-pls-create", "false");
    world.settle();
    assert!(world.address(1) == address && world.admits(1, SOURCES[0], 81));
}

#[test]
fn ranges_change_while_the_load_balancer_stays_broken() {
    let mut world = World::serving("nodeIP", service(1, &[("azure-allowed-ip-ranges", RANGES[0])]));
    world.store.break_down(&world.site.public_balancer);
    annotate(&mut world.services[0], "azure-allowed-ip-ranges", TAG.1);
    world.settle();
    assert_eq!([SOURCES[0], SOURCES[2]].map(|source| world.admits(1, source, 80)), [false, true]);
}

#[test]
fn a_rule_closes_an_internal_port_for_as_long_as_the_load_balancer_cannot() {
    let mut world = World::serving("nodeIP", two_ports(&[INTERNAL]));
    world.store.break_down(&world.site.internal_balancer);
    remove_the_second_port(&mut world);
    world.settle();
    assert_eq!([80, 15021].map(|port| world.admits(1, SOURCES[4], port)), [true, false]);

    apply(&mut world, Event::Recovery, 0);
    world.failures = Failures::default();
    world.settle();
    assert_eq!(world.document(&world.site.security_group)["properties"]["securityRules"], json!([]));
}

#[test]
fn without_security_rules_a_public_side_closes_by_losing_its_rules() {
    let mut world = World::serving("nodeIP", service(1, &[("azure-disable-load-balancer-nsg-rule", "true")]));
    annotate(&mut world.services[0], INTERNAL.0, "yes");
    world.settle();
    assert_eq!(world.document(&world.site.public_balancer)["properties"]["loadBalancingRules"], json!([]));
}

#[test]
fn a_list_that_is_too_long_for_the_security_group_closes_the_service() {
    let mut world = World::serving("nodeIP", service(1, &[]));
    let ranges = (0..4001).map(|number| format!("198.19.{}.{}/32", number / 100, number % 100 * 2));
    world.services[0]["spec"]["loadBalancerSourceRanges"] = ranges.collect();
    world.store.refusals = refusals(&["198.19.40.0"]);
    world.settle();
    assert!(!world.admits(1, SOURCES[3], 80), "{}", world.problem(1));
}

#[test]
fn a_pool_of_pods_is_emptied_while_the_load_balancer_refuses_to_drop_a_port() {
    let mut world = World::serving("podIP", two_ports(&[INTERNAL]));
    apply(&mut world, Event::BalancersRefuseAll, 0);
    remove_the_second_port(&mut world);
    let story = world.settle();
    assert!(!world.admits(1, SOURCES[4], 15021) && !story.contains("security group"), "{story}");
    assert!(world.problem(1).message.contains("the backend pool is empty"), "{}", world.problem(1));

    apply(&mut world, Event::Recovery, 0);
    world.failures.retry_now(Instant::now());
    world.settle();
    assert_eq!([80, 15021].map(|port| world.admits(1, SOURCES[4], port)), [true, false]);
}

#[test]
fn a_service_that_was_made_internal_admits_only_private_ranges_while_the_public_side_may_serve() {
    let lists = [(NO_FLOATING, "true"), (DENY, "true"), ("azure-allowed-ip-ranges", "198.51.100.0/24,10.1.0.0/16")];
    let mut world = World::serving("nodeIP", service(1, &lists));
    let (source, destination) = (SOURCES[0].parse().unwrap(), world.address(1).unwrap());
    apply(&mut world, Event::BalancerBreaks(Side::External), 0);
    annotate(&mut world.services[0], INTERNAL.0, "true");
    world.settle();
    let rules = |world: &World| world.document(&world.site.security_group).to_string();
    assert!(!world.delivers(Packet { source, destination, protocol: "Tcp", port: 80 }));
    assert!(rules(&world).contains("10.1.0.0/16"));

    apply(&mut world, Event::Recovery, 0);
    world.failures.retry_now(Instant::now());
    world.settle();
    assert!(rules(&world).contains("198.51.100.0/24"));
}

#[test]
fn while_the_load_balancer_cannot_be_read_only_the_ports_that_the_service_had_are_denied() {
    let mut world = World::serving("nodeIP", two_ports(&[INTERNAL]));
    world.edit(&world.site.internal_balancer, |balancer| {
        let rules = balancer["properties"]["loadBalancingRules"].as_array_mut().unwrap();
        let ssh = json!({"name": "theirs", "properties": {"frontendPort": 22, "backendPort": 22}});
        rules.push(patched(rules[0].clone(), &ssh));
    });
    apply(&mut world, Event::ReadsFail(Unreadable::Balancer(Side::Internal)), 0);
    assert_eq!(world.settle(), "");

    remove_the_second_port(&mut world);
    world.failures = Failures::default();
    world.settle();
    assert_eq!([22, 80, 15021].map(|port| world.admits(1, SOURCES[4], port)), [true, true, false]);

    annotate(&mut world.services[0], DENY, "true");
    annotate(&mut world.services[0], "azure-allowed-ip-ranges", RANGES[3]);
    world.settle();
    let admits = [(SOURCES[4], 80), (SOURCES[5], 80), (SOURCES[5], 22)].map(|(from, port)| world.admits(1, from, port));
    assert_eq!(admits, [true, false, true]);
}

#[test]
fn the_old_private_address_closes_if_the_write_that_ends_a_switch_fails() {
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    world.services.push(service(2, &[INTERNAL]));
    world.settle();
    let (source, destination) = (SOURCES[4].parse().unwrap(), world.address(1).unwrap());
    apply(&mut world, Event::BalancerBreaks(Side::Internal), 0);
    annotate(&mut world.services[0], INTERNAL.0, "false");
    let story = world.settle();
    assert!(!world.delivers(Packet { source, destination, protocol: "Tcp", port: 80 }), "{story}");
    assert!(world.admits(1, SOURCES[0], 80) && world.admits(2, SOURCES[4], 80));

    apply(&mut world, Event::Recovery, 0);
    world.failures.retry_now(Instant::now());
    world.settle();
    assert!(!world.document(&world.site.security_group).to_string().contains("Deny"));
}

#[test]
fn without_the_security_group_a_service_that_is_made_internal_loses_its_public_rules() {
    for event in [Event::SecurityGroupBreaks, Event::ReadsFail(Unreadable::SecurityGroup)] {
        let mut world = World::serving("nodeIP", service(1, &[("azure-allowed-ip-ranges", RANGES[0])]));
        let (source, destination) = (SOURCES[0].parse().unwrap(), world.address(1).unwrap());
        apply(&mut world, event, 0);
        annotate(&mut world.services[0], INTERNAL.0, "true");
        let story = world.settle();
        assert!(!world.delivers(Packet { source, destination, protocol: "Tcp", port: 80 }), "{story}");
    }
}

#[test]
fn a_closed_address_opens_once_a_node_or_a_pod_has_it() {
    // The second is that of the pod of web-2.
    let addresses = ["10.0.2.150", "10.0.2.202"];
    for (address, event) in addresses.into_iter().flat_map(|address| {
        [Event::None, Event::ReadsFail(Unreadable::Balancer(Side::Internal))].map(|event| (address, event))
    }) {
        let mut world = World::serving("nodeIP", two_ports(&[INTERNAL, ("azure-load-balancer-ipv4", address)]));
        let is_denied = |world: &World| world.document(&world.site.security_group).to_string().contains(address);
        world.store.break_down(&world.site.internal_balancer);
        remove_the_second_port(&mut world);
        world.settle();
        apply(&mut world, event, 0);
        world.settle();
        assert!(is_denied(&world));

        if address == addresses[0] {
            world.nodes[0]["status"]["addresses"][0]["address"] = address.into();
        } else {
            world.services.push(service(2, &[]));
        }
        let story = world.settle();
        assert!(!is_denied(&world), "{story}");
    }
}

#[test]
fn a_public_ip_that_cannot_be_read_is_not_taken_for_the_private_address() {
    let mut world = World::serving("nodeIP", service(1, &[INTERNAL]));
    annotate(&mut world.services[0], INTERNAL.0, "false");
    world.services[0]["metadata"]["annotations"]["plimsoll.dev/azure-written-to"] = "external,internal".into();
    world.services[0]["status"]["loadBalancer"]["ingress"] = json!([{"ip": "203.0.113.77"}]);
    apply(&mut world, Event::ReadsFail(Unreadable::PublicIps), 0);
    world.settle();
    let rules = world.document(&world.site.security_group).to_string();
    assert!(rules.contains("10.0.2.100") && !rules.contains("203.0.113.77"), "{rules}");
}
