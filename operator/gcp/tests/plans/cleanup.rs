//! Which of the workload clusters' resources a deletion takes, and on what evidence.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_crds::CloudControllerCleanup;
use plimsoll_gcp::cleanup::{Evidence, Inventory, Kept, Removal, Sighting, Subject};
use plimsoll_gcp::cluster::{Holder, Location, Neighbour};
use plimsoll_gcp::{Id, Kind, Mark, OwnerKind};
use serde_json::{Value, json};

use crate::support::{id, link};

const NETWORK: &str = "global/networks/net";
const OURS: &str = "0123456789abcdef";
const THEIRS: &str = "fedcba9876543210";
/// The cluster was created at 1000 s of Unix time.
const BEFORE: &str = "1970-01-01T00:01:00.000+00:00";
const AFTER: &str = "1969-12-31T17:00:00.000-08:00";
/// The UID of a `kube-system`, and its hash in names.
const WORKLOAD: (&str, &str) = ("kubesystem-uid1", "7kpbhpki");

fn lb(number: u8) -> String {
    format!("a{number:031x}")
}

fn vm(name: &str) -> String {
    format!("zones/r-a/instances/{name}")
}

fn subject() -> Subject {
    Subject {
        location: Location {
            project: "p".into(),
            region: "r".into(),
            network: "net".into(),
            network_project: "p".into(),
        },
        name: "demo".into(),
        since: Some(1000),
        has_namesake: false,
        manages_host_rules: false,
        policy: CloudControllerCleanup::Delete,
    }
}

fn mark() -> Mark {
    Mark { kind: OwnerKind::GCPCluster, namespace: "ns".into(), name: "demo".into(), owner_id: "1f".into() }
}

#[derive(Clone, Default)]
struct Project(Inventory);

impl Project {
    fn add(&mut self, path: &str, body: Value) -> &mut Self {
        self.0.resources.insert(id(path), body);
        self
    }

    fn vm(&mut self, name: &str, tags: &[&str]) -> &mut Self {
        let body = json!({"tags": {"items": tags}, "networkInterfaces": [{"network": link(NETWORK)}]});
        self.0.vms.insert(id(&vm(name)), body);
        self
    }

    fn firewall(&mut self, name: &str, description: &str, tag: &str) -> &mut Self {
        let rule = json!({"description": description, "network": link(NETWORK), "targetTags": [tag], "creationTimestamp": AFTER});
        self.add(&format!("global/firewalls/{name}"), rule)
    }

    fn external(&mut self, number: u8, cluster: &str, tag: &str, vms: &[&str]) -> &mut Self {
        let (name, described) = (lb(number), r#"{"kubernetes.io/service-name":"ns/web"}"#);
        let (pool, check) =
            (format!("regions/r/targetPools/{name}"), format!("global/httpHealthChecks/k8s-{cluster}-node"));
        let instances: Vec<String> = vms.iter().map(|name| link(&vm(name))).collect();
        self.add(&format!("regions/r/forwardingRules/{name}"), json!({"description": described, "target": link(&pool)}))
            .add(&pool, json!({"description": described, "instances": instances, "healthChecks": [link(&check)]}))
            .add(&check, json!({"description": described}))
            .firewall(&format!("k8s-fw-{name}"), described, tag)
            .firewall(
                &format!("k8s-{cluster}-node-http-hc"),
                &json!({"kubernetes.io/cluster-id": cluster}).to_string(),
                tag,
            )
    }

    fn internal(&mut self, number: u8, cluster: &str, tag: &str, vms: &[&str]) -> &mut Self {
        let (name, described) = (lb(number), r#"{"kubernetes.io/service-name":"ns/db"}"#);
        let (service, check) =
            (format!("regions/r/backendServices/{name}"), format!("global/healthChecks/k8s-{cluster}-node"));
        let group = format!("zones/r-a/instanceGroups/k8s-ig--{cluster}");
        self.0.members.insert(id(&group), vms.iter().map(|name| id(&vm(name))).collect());
        let backends = json!([{"group": link(&group)}]);
        self.add(
            &format!("regions/r/forwardingRules/{name}"),
            json!({"description": described, "backendService": link(&service)}),
        )
        .add(&service, json!({"description": described, "backends": backends, "healthChecks": [link(&check)]}))
        .add(&group, json!({}))
        .add(&check, json!({}))
        .firewall(&format!("k8s-fw-{name}"), described, tag)
        .firewall(&format!("k8s-{cluster}-node-hc"), "", tag)
    }

    /// A load balancer of `plimsoll services`.
    fn service(&mut self, service: &str, tag: &str, vms: &[&str]) -> &mut Self {
        let (name, mark) = (
            format!("k8s2-{}-ns-{service}-x", WORKLOAD.1),
            format!("[plimsoll:v1 Service ns/{service} {}]", WORKLOAD.0),
        );
        let group = format!("zones/r-a/networkEndpointGroups/{name}");
        self.0.members.insert(id(&group), vms.iter().map(|name| id(&vm(name))).collect());
        self.add(&group, json!({"description": mark}))
            .add(
                &format!("regions/r/backendServices/{name}"),
                json!({"description": mark, "backends": [{"group": link(&group)}]}),
            )
            .add(&format!("regions/r/addresses/{name}"), json!({"description": mark, "address": "192.0.2.1"}))
            .firewall(&name, &mark, tag)
    }

    fn edit_rules(&mut self, field: &str, value: &Value) -> &mut Self {
        let rules = self.0.resources.iter_mut().filter(|(id, _)| id.kind == Kind::Firewall);
        rules.for_each(|(_, rule)| rule[field] = value.clone());
        self
    }

    fn ids(&self) -> BTreeSet<Id> {
        self.0.resources.keys().cloned().collect()
    }

    /// What is noted before the VM `worker` is deleted.
    fn evidence(&self) -> Evidence {
        let found = Sighting(self.0.clone()).evidence(&Evidence::default(), &[id(&vm("worker"))].into());
        Evidence::from_entries(&found.entries())
    }

    fn removal(&self, subject: &Subject, evidence: &Evidence) -> Removal {
        Removal::build(&self.0, subject, &mark(), evidence, &BTreeMap::new()).unwrap()
    }

    fn deleted(&self, evidence: &Evidence) -> BTreeSet<Id> {
        targets(&self.removal(&subject(), evidence))
    }
}

fn targets(removal: &Removal) -> BTreeSet<Id> {
    removal.plan.actions.iter().map(|action| action.target.clone()).collect()
}

/// A load balancer of each kind, and a route.
fn every_kind(tag: &str, vms: &[&str]) -> Project {
    let mut project = Project::default();
    project.external(1, OURS, tag, vms).internal(2, OURS, tag, vms).service("web", tag, vms);
    if let Some(first) = vms.first() {
        project
            .add("global/routes/demo-1", json!({"description": "k8s-node-route", "nextHopInstance": link(&vm(first))}));
    }
    project
}

#[test]
fn what_had_a_vm_of_ours_goes_whatever_its_tags_and_is_stored_in_this_form() {
    let project = every_kind("custom", &["worker"]);
    let stored = [
        format!("cluster-id/{OURS}"),
        format!("load-balancer/{}", lb(1)),
        format!("load-balancer/{}", lb(2)),
        "route/demo-1".to_owned(),
        format!("services/{}", WORKLOAD.0),
    ];
    assert_eq!(project.evidence().entries(), stored.into());
    assert_eq!(project.deleted(&project.evidence()), project.ids());
    assert_eq!(project.deleted(&Evidence::default()), [].into());
}

#[test]
fn a_neighbour_keeps_everything_even_with_our_name_or_our_controllers_id() {
    for (cluster, name, vms) in [
        (THEIRS, "other", &["theirs"][..]),
        (THEIRS, "other", &[]),
        (THEIRS, "demo", &["theirs"]),
        (THEIRS, "demo", &[]),
    ]
    .into_iter()
    .chain([(OURS, "other", &["theirs"][..]), (OURS, "other", &[])])
    {
        let (mut project, mut theirs, tag) = (Project::default(), Project::default(), format!("{name}-node"));
        project.external(1, OURS, "demo-node", &["worker"]);
        let ours = project.ids();
        for project in [&mut project, &mut theirs] {
            project.external(3, cluster, &tag, vms).vm("master", &[name]).vm("theirs", &[]);
        }
        assert_eq!(project.deleted(&project.evidence()), &ours - &theirs.ids(), "{cluster} {name} {vms:?}");
    }
}

#[test]
fn what_was_begun_too_late_to_be_seen_goes_by_its_tag_or_its_links() {
    let late = every_kind("demo-node", &[]);
    let removal = late.removal(&subject(), &Evidence::default());
    assert_eq!(targets(&removal), late.ids());

    // After a crash the firewall rules may have gone.
    let mut rest = late.clone();
    rest.0.resources.retain(|id, _| id.kind != Kind::Firewall);
    assert_eq!(rest.deleted(&removal.evidence), rest.ids());

    let mut project = Project::default();
    let evidence = project.external(1, OURS, "custom", &["worker"]).evidence();
    project.external(3, OURS, "custom", &[]).internal(4, OURS, "custom", &[]);
    assert_eq!(project.deleted(&evidence), project.ids());
}

#[test]
fn any_sign_of_another_owner_defeats_a_tag() {
    let tagged = || every_kind("demo-node", &[]);
    let edited = |field, value| tagged().edit_rules(field, &value).clone();
    let (mut unseen, mut hosted) = (tagged(), tagged());
    hosted.0.resources.retain(|id, _| id.kind == Kind::Firewall);
    unseen.0.unread.insert(Kind::Instance);
    let elsewhere = Location { region: "q".into(), ..subject().location };
    for (why, project, subject) in [
        ("a predecessor", edited("creationTimestamp", json!(BEFORE)), subject()),
        ("no time", edited("creationTimestamp", json!("")), subject()),
        ("another network", edited("network", json!(link("global/networks/other"))), subject()),
        ("a further tag", edited("targetTags", json!(["demo-node", "other-node"])), subject()),
        ("all VMs", edited("targetTags", json!([])), subject()),
        ("a VM with the tag", tagged().vm("theirs", &["demo-node"]).clone(), subject()),
        ("a control plane", tagged().vm("theirs", &["demo"]).clone(), subject()),
        ("a backend", every_kind("demo-node", &["theirs"]).vm("theirs", &[]).clone(), subject()),
        ("a shorter name", tagged().vm("theirs", &["demo"]).clone(), Subject { name: "demo-node".into(), ..subject() }),
        ("a namesake in a service project", hosted, subject()),
        ("unseen VMs", unseen, subject()),
        ("a namesake", tagged(), Subject { has_namesake: true, ..subject() }),
        ("never had a VM", tagged(), Subject { since: None, ..subject() }),
        ("another region", tagged(), Subject { location: elsewhere, ..subject() }),
    ] {
        assert_eq!(targets(&project.removal(&subject, &Evidence::default())), [].into(), "{why}");
    }
    let doubted = tagged().vm("theirs", &["demo"]).removal(&subject(), &Evidence::default());
    assert_eq!(doubted.kept, tagged().ids().into_iter().map(|id| (id, Kept::Ambiguous)).collect());
}

#[test]
fn a_load_balancer_that_serves_another_vm_stays_whole_with_what_it_shares() {
    let (mut project, mut mixed) = (Project::default(), Project::default());
    project.external(1, OURS, "demo-node", &["worker"]).service("idle", "demo-node", &[]);
    for project in [&mut project, &mut mixed] {
        project.external(3, OURS, "demo-node", &["worker", "theirs"]).vm("theirs", &[]);
        project.internal(4, OURS, "demo-node", &["worker", "theirs"]);
        project.service("web", "demo-node", &["worker", "theirs"]);
    }
    let removal = project.removal(&subject(), &project.evidence());
    let own = ["regions/r/forwardingRules/", "regions/r/targetPools/", "global/firewalls/k8s-fw-"];
    assert_eq!(targets(&removal), own.map(|start| id(&format!("{start}{}", lb(1)))).into());
    assert_eq!(
        removal.kept.keys().chain(removal.in_use.keys()).cloned().collect::<BTreeSet<_>>(),
        &project.ids() - &targets(&removal)
    );
    assert_eq!(removal.kept[&id(&format!("global/firewalls/k8s-fw-{}", lb(3)))], Kept::Serves(id(&vm("theirs"))));
}

#[test]
fn an_adopted_forwarding_rule_shares_the_fate_of_its_new_controller() {
    let mut project = Project::default();
    let service = link(&format!("regions/r/backendServices/k8s2-{}-ns-idle-x", WORKLOAD.1));
    let rule = json!({"description": r#"{"kubernetes.io/service-name":"ns/idle"}"#, "backendService": service});
    project.service("web", "custom", &["worker", "theirs"]).service("idle", "custom", &[]);
    project.add(&format!("regions/r/forwardingRules/{}", lb(1)), rule);
    let earlier = [format!("load-balancer/{}", lb(1))].into();
    let with_earlier = Evidence::from_entries(&(&project.evidence().entries() | &earlier));
    assert_eq!(project.deleted(&project.evidence()), project.ids());
    assert_eq!(project.vm("theirs", &[]).deleted(&with_earlier), [].into());
}

#[test]
fn look_alikes_and_what_others_use_stay() {
    let mut project = every_kind("demo-node", &["worker"]);
    let (evidence, ours, described) = (project.evidence(), project.ids(), r#"{"kubernetes.io/service-name":"ns/web"}"#);
    let (held, user) = (format!("regions/r/addresses/{}", lb(2)), "regions/r/forwardingRules/theirs");
    let further = "regions/r/forwardingRules/theirs-too";
    project
        .add(&format!("regions/r/addresses/{}", lb(1)), json!({"description": "reserved by hand"}))
        .add("regions/r/addresses/web", json!({"description": described}))
        .add(&format!("global/addresses/{}", lb(1)), json!({"description": described}))
        .add("regions/r/addresses/copy", json!({"description": format!("[plimsoll:v1 Service ns/web {}]", WORKLOAD.0)}))
        .add("regions/r/targetPools/mine", json!({"description": described, "instances": [link(&vm("worker"))]}))
        .add("global/routes/demo-2", json!({"nextHopInstance": link(&vm("worker"))}))
        .add(&format!("zones/r-b/instanceGroups/k8s-ig--{OURS}"), json!({"description": "mine"}))
        .firewall(&format!("k8s-fw-{}-2", lb(1)), described, "demo-node")
        .firewall(&format!("{}-hc", lb(1)), "mine", "demo-node")
        .add(&held, json!({"description": described, "users": [link(user), link(further)]}))
        .add(user, json!({}))
        .add(further, json!({}));
    assert_eq!(project.evidence(), evidence);
    let removal = project.removal(&subject(), &evidence);
    let holders = [user, further].map(|user| Holder::Resource(id(user))).to_vec();
    assert_eq!((targets(&removal), removal.in_use), (ours, [(id(&held), holders)].into()));
}

#[test]
fn a_backend_that_cannot_be_read_keeps_its_load_balancer() {
    let mut project = Project::default();
    project.external(1, OURS, "demo-node", &["worker"]).0.unread.insert(Kind::TargetPool);
    let pool = id(&format!("regions/r/targetPools/{}", lb(1)));
    project.0.resources.remove(&pool);
    assert_eq!(project.evidence().entries(), ["incomplete".to_owned()].into());
    let removal = project.removal(&subject(), &project.evidence());
    assert_eq!(targets(&removal), [].into());
    assert_eq!(removal.kept[&id(&format!("regions/r/forwardingRules/{}", lb(1)))], Kept::Unread(pool));

    // An internal load balancer proves the controller's id, and not that its legacy health check is unused.
    let external = project.ids();
    project.internal(2, OURS, "demo-node", &["worker"]);
    assert_eq!(project.deleted(&project.evidence()), &project.ids() - &external);
}

#[test]
fn a_host_projects_rules_go_only_if_it_is_managed_and_they_have_a_load_balancer_here() {
    let mut project = every_kind("demo-node", &[]);
    let ours = project.ids().len();
    project.firewall(&format!("k8s-fw-{}", lb(9)), r#"{"kubernetes.io/service-name":"ns/far"}"#, "demo-node");
    project.edit_rules("network", &json!("projects/host/global/networks/net"));
    let to_host =
        |id: Id| if id.kind == Kind::Firewall { Id::new(id.kind, "host", id.scope.clone(), &id.name) } else { id };
    project.0.resources = project.0.resources.into_iter().map(|(id, body)| (to_host(id), body)).collect();
    let tenant = Subject { location: Location { network_project: "host".into(), ..subject().location }, ..subject() };

    let removal = project.removal(&tenant, &Evidence::default());
    assert!(targets(&removal).iter().all(|id| id.project == "p"));
    assert_eq!(removal.kept.values().cloned().collect::<Vec<_>>(), vec![Kept::InHostProject("host".into()); 5]);
    let trusted = Subject { manages_host_rules: true, ..tenant };
    let managed = project.removal(&trusted, &Evidence::default());
    assert_eq!((targets(&managed).len(), managed.kept.len()), (ours, 0));

    project.edit_rules("targetTags", &json!(["other-node"]));
    project.0.resources.retain(|id, _| id.project == "host");
    assert_eq!(targets(&project.removal(&trusted, &managed.evidence)), [].into());
}

#[test]
fn saved_evidence_reaches_no_other_network() {
    let mut project = Project::default();
    let evidence = project.external(1, OURS, "custom", &["worker"]).evidence();
    assert_eq!(project.edit_rules("network", &json!(link("global/networks/other"))).deleted(&evidence), [].into());
}

#[test]
fn evidence_forgets_what_has_gone_and_keeps_what_another_pass_added() {
    let evidence = |entries: &[String]| Evidence::from_entries(&entries.iter().cloned().collect());
    let [gone, added] = [7, 8].map(|number| format!("load-balancer/{}", lb(number)));
    let (known, project) = (evidence(std::slice::from_ref(&gone)), every_kind("demo-node", &["worker"]));
    let found = Sighting(project.0.clone()).evidence(&known, &[id(&vm("worker"))].into());
    let merged = evidence(&[gone, added.clone()]).changed_like(&known, &found);
    assert_eq!(merged.entries(), &project.evidence().entries() | &[added].into());
    assert_eq!(evidence(&["route/../x".into(), "cluster-id/".into()]).entries(), ["incomplete".to_owned()].into());
}

#[test]
fn leftovers_exclude_what_is_in_use_and_a_network_that_stays_keeps_its_nat() {
    let mut project = every_kind("gone-node", &[]);
    let abandoned = project.ids();
    let (router, marked) = ("regions/r/routers/net-router", mark().to_string());
    project
        .add(NETWORK, json!({"description": marked}))
        .add(router, json!({"description": marked, "network": link(NETWORK)}));
    let leftovers = |project: &Project, clusters: &[Neighbour]| project.0.clone().leftovers(|_| false, clusters);
    let all = leftovers(&project, &[]);
    assert!(all.iter().all(|leftover| leftover.kept_by.is_empty()));
    assert_eq!(all.len(), project.ids().len());
    assert_eq!(all.iter().rfind(|it| it.id.kind.belongs_to_network()).unwrap().id, id(NETWORK));

    project.external(3, THEIRS, "other-node", &[]).vm("master", &["other"]);
    let (free, kept): (Vec<_>, Vec<_>) = leftovers(&project, &[]).into_iter().partition(|it| it.kept_by.is_empty());
    assert_eq!(free.into_iter().map(|it| it.id).collect::<BTreeSet<_>>(), abandoned);
    assert_eq!(
        kept.into_iter().map(|it| (it.id, it.kept_by.len())).collect::<Vec<_>>(),
        [(id(NETWORK), 2), (id(router), 1)]
    );

    let spec = serde_json::from_value(json!({"project": "p", "region": "r", "network": {"name": "net"}})).unwrap();
    let with_heir = leftovers(&project, &[Neighbour::new("ns/heir".into(), &spec)]);
    assert_eq!(with_heir.into_iter().map(|it| it.id).collect::<BTreeSet<_>>(), abandoned);
}
