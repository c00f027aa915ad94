//! What a pass would do, found without writing anything.

use plimsoll_gcp::{Graphs, Plan};

pub struct Preview {
    pub graphs: Graphs,
    pub plan: Plan,
    /// Sentences on what else the object's owner should know.
    pub remarks: Vec<String>,
}

impl Preview {
    pub fn nothing(because: impl Into<String>) -> Self {
        let plan = Plan { actions: Vec::new(), obstacles: Vec::new() };
        Self { graphs: Graphs::default(), plan, remarks: vec![because.into()] }
    }
}
