//! Sees to it that access is taken away, whatever becomes of the rest of a pass.

use plimsoll_cloud::Problem;
use plimsoll_engine::Outcome;
use plimsoll_gcp::Plan;
use plimsoll_gcp::compute::{Compute, Priority, Writer};
use plimsoll_gcp::service::{Allowance, Revocation, Survey};

use super::context::{Context, execution};
use crate::google::{Execution, failure_of};
use crate::kubernetes::Handle;
use crate::service::object::ServiceObject;

/// What `plan` would take away only after steps that can fail or hang.
pub fn ahead_of(plan: &Plan, context: &Context, service: &ServiceObject, survey: &Survey) -> Revocation {
    let allowance = Allowance::of(service).during_a_switch();
    Revocation::of(&allowance, survey, &context.caches.layout(service)).apart_from(plan)
}

/// Narrows the load balancer of a pass that `problem` has stopped. Returns the problem, with what is still open.
pub async fn despite(
    mut problem: Problem,
    context: &Context,
    compute: &Compute,
    handle: &mut Handle<ServiceObject>,
    allowance: &Allowance,
) -> Problem {
    let layout = context.caches.layout(&handle.object);
    let revocation = Revocation::of(allowance, &Survey::take_for_revocation(compute, &layout).await, &layout);
    let failure = carry_out(&revocation, context, compute, handle).await.err().filter(|failure| *failure != problem);
    let of_the_host = revocation.out_of_reach.iter().map(|id| format!("Have project {} narrow {id}.", id.project));
    let still_open: Vec<String> = failure.map(|failure| failure.message).into_iter().chain(of_the_host).collect();
    if !still_open.is_empty() {
        problem.message = format!("{} More gets in than the Service allows. {}", problem.message, still_open.join(" "));
    }
    problem
}

/// Returns how many resources it has narrowed.
pub async fn carry_out(
    Revocation { graphs, .. }: &Revocation,
    context: &Context,
    compute: &Compute,
    handle: &mut Handle<ServiceObject>,
) -> Result<usize, Problem> {
    let (plan, nothing_read) = (graphs.plan(&context.caches.layout(&handle.object).mark)?, Survey::default());
    let usual = execution(context, &handle.object, compute, &nothing_read, graphs, &plan);
    let writer = Writer::with_priority(usual.writer, Priority::Urgent);
    let progress = Execution { writer, ..usual }.run(handle, |_, _, _| {}).await;
    let narrowed = progress.outcomes.iter().filter(|outcome| **outcome == Outcome::Done).count();
    failure_of(&plan, &progress, |_| true).map_or(Ok(narrowed), Err)
}
