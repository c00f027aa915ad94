//! All that `plimsoll plan` prints.

use serde::Serialize;

use super::unplanned::Unplanned;
use crate::report::ObjectPlan;

#[derive(Debug, Serialize)]
pub struct Report {
    pub plans: Vec<ObjectPlan>,
    #[serde(flatten)]
    pub unplanned: Unplanned,
}
