//! Random pairs of a cloud and a wanted graph, from a fixed seed.

use std::collections::BTreeSet;

use plimsoll_engine::{Outcome, Output, Owner, Refusal, Step, Wanted, changed_fields, plan};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::toy::Id::{self, Part, Thing};
use crate::toy::Toy;

const THINGS: u64 = 7;

/// The makings of one thing. Bit masks choose among the things before it, which keeps the graph acyclic.
#[derive(Clone, Debug)]
struct Sketch {
    size: u8,
    colour: u8,
    label: u8,
    welded: u8,
    linked: u8,
    parts: u8,
    /// In the cloud: foreign, busy or vanishing. When wanted: pinned, or taking an output.
    oddity: u8,
}

fn sketches() -> impl Strategy<Value = Vec<Option<Sketch>>> {
    let sparse = || (any::<u8>(), any::<u8>()).prop_map(|(a, b)| a & b);
    let sketch = (0..5u8, 0..2u8, 0..2u8, sparse(), sparse(), 0..4u8, 0..14u8).prop_map(
        |(size, colour, label, welded, linked, parts, oddity)| Sketch {
            size: size / 4,
            colour,
            label,
            welded: welded & linked.rotate_left(3),
            linked,
            parts,
            oddity,
        },
    );
    prop::collection::vec(prop::option::weighted(0.75, sketch), usize::try_from(THINGS).unwrap_or_default())
}

/// Each sketched thing with its body and parts.
fn realise(sketches: &[Option<Sketch>]) -> Vec<(u64, &Sketch, Value, Vec<Id>)> {
    let mut things: Vec<(u64, &Sketch, Value, Vec<Id>)> = Vec::new();
    for (thing, sketch) in (0..).zip(sketches).filter_map(|(thing, sketch)| Some((thing, sketch.as_ref()?))) {
        let chosen = |mask: u8| things.iter().map(|t| t.0).filter(|t| mask >> t & 1 == 1).collect::<Vec<_>>();
        let body = json!({
            "size": sketch.size, "colour": sketch.colour, "labels": {"ours": sketch.label},
            "welded": chosen(sketch.welded), "linked": chosen(sketch.linked),
        });
        let parts = (0..2).filter(|part| sketch.parts >> part & 1 == 1).map(|part| Part(thing, part)).collect();
        things.push((thing, sketch, body, parts));
    }
    things
}

fn cloud_from(sketches: &[Option<Sketch>]) -> Toy {
    let cloud = Toy::default();
    let mut state = cloud.state();
    let things = realise(sketches);
    for (thing, sketch, body, parts) in &things {
        let mut body = body.clone();
        body["serial"] = json!(thing);
        body["labels"]["theirs"] = json!("kept");
        state.resources.insert(Thing(*thing), (body, if sketch.oddity == 0 { Owner::Other } else { Owner::Us }));
        state.resources.extend(parts.iter().map(|part| (*part, (json!({}), Owner::Us))));
    }
    for (thing, sketch, ..) in things.iter().filter(|(_, _, _, parts)| parts.is_empty()) {
        if matches!(sketch.oddity, 1 | 2) {
            state.busy.insert(Thing(*thing));
        }
        if sketch.oddity == 2 && !state.is_used(Thing(*thing)) {
            state.vanishing.insert(Thing(*thing));
        }
    }
    drop(state);
    cloud
}

fn wanted_from(sketches: &[Option<Sketch>], foreign: &BTreeSet<Id>) -> Wanted<Id> {
    let mut wanted = Wanted::default();
    let mut previous = None;
    for (thing, sketch, body, parts) in realise(sketches) {
        if foreign.contains(&Thing(thing)) {
            wanted.borrow(Thing(thing));
        } else {
            let node = wanted.manage(Thing(thing), body);
            match (sketch.oddity, previous) {
                (0, _) => drop(node.pin()),
                (1..=3, Some(of)) => drop(node.take("copiedSerial", Output { of, path: "serial" })),
                _ => {}
            }
        }
        for part in parts {
            wanted.manage(part, json!({}));
        }
        previous = Some(Thing(thing));
    }
    wanted
}

fn foreign_in(cloud: &Toy) -> Vec<(Id, Value)> {
    let state = cloud.state();
    state.resources.iter().filter(|(_, (_, owner))| *owner == Owner::Other).map(|(id, r)| (*id, r.0.clone())).collect()
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1876), failure_persistence: None, ..Config::default() })]

    /// The toy cloud fails any call that breaks an edge, overlaps another or touches something foreign, so passes
    /// without a failure show that the order was right.
    #[test]
    fn any_cloud_converges_in_a_valid_order_and_spares_what_is_foreign(now in sketches(), goal in sketches()) {
        let cloud = cloud_from(&now);
        let foreign = foreign_in(&cloud);
        let wanted = wanted_from(&goal, &foreign.iter().map(|(id, _)| *id).collect());

        for _ in 0..3 {
            let plan = plan(&wanted, &cloud.observe()).unwrap();
            for (position, action) in plan.actions.iter().enumerate() {
                prop_assert!(action.after.iter().all(|earlier| *earlier < position), "{plan}");
            }
            let outcomes = cloud.run(&plan).outcomes;
            prop_assert!(!outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(_))), "{plan}{outcomes:?}");
        }

        let observed = cloud.observe();
        let last = plan(&wanted, &observed).unwrap();
        prop_assert!(last.actions.is_empty(), "{last}");
        prop_assert_eq!(foreign_in(&cloud), foreign);
        prop_assert!(wanted.ids().all(|id| observed.body(id).is_some()));
        for (id, found) in observed.ours().filter(|(id, _)| !last.obstacles.iter().any(|o| o.id() == *id)) {
            let body = wanted.body(id);
            prop_assert!(body.is_some(), "{id} is left over");
            let changes = changed_fields(id, &found.body, body.unwrap());
            prop_assert!(changes.iter().all(|change| change.field.path == "copiedSerial"), "{id}: {changes:?}");
            let is_original = found.body["serial"].as_u64().is_some_and(|serial| serial < THINGS);
            prop_assert!(!is_original || found.body["labels"]["theirs"] == "kept", "{id} lost a label");
        }
    }

    #[test]
    fn a_plans_outcome_is_what_running_it_leaves(now in sketches(), goal in sketches()) {
        let cloud = cloud_from(&now);
        let wanted = wanted_from(&goal, &foreign_in(&cloud).into_iter().map(|(id, _)| id).collect());
        let observed = cloud.observe();
        let plan = plan(&wanted, &observed).unwrap();
        let outcomes = cloud.run(&plan).outcomes;
        // An awaited operation may end otherwise than the plan assumes.
        if outcomes.iter().all(|outcome| matches!(outcome, Outcome::Done)) {
            let after = cloud.observe();
            for (id, foreseen) in plan.outcome(&observed) {
                prop_assert_eq!(foreseen.is_null(), after.body(&id).is_none(), "{} in {}", id, plan);
                let mut changes = changed_fields(&id, after.body(&id).unwrap_or(&Value::Null), &foreseen);
                changes.retain(|change| change.field.path != "copiedSerial");
                prop_assert!(changes.is_empty(), "{id}: {changes:?}");
            }
        }
    }

    #[test]
    fn a_teardown_leaves_only_what_something_foreign_stands_on(now in sketches()) {
        let cloud = cloud_from(&now);
        for _ in 0..3 {
            let plan = plan(&Wanted::default(), &cloud.observe()).unwrap();
            prop_assert!(plan.actions.iter().all(|a| matches!(a.step, Step::Delete | Step::Await { .. })), "{plan}");
            cloud.run(&plan);
        }
        let state = cloud.state();
        for (id, (_, owner)) in &state.resources {
            prop_assert!(*owner == Owner::Other || state.is_used(*id), "{id} is left over");
        }
    }

    #[test]
    fn a_foreign_name_is_never_managed(now in sketches(), goal in sketches()) {
        let cloud = cloud_from(&now);
        let wanted = wanted_from(&goal, &BTreeSet::new());
        let taken: Vec<Id> = foreign_in(&cloud).into_iter().map(|(id, _)| id).filter(|id| wanted.contains(id)).collect();
        let expected = (!taken.is_empty()).then_some(Refusal::Taken(taken));
        prop_assert_eq!(plan(&wanted, &cloud.observe()).err(), expected);
    }
}
