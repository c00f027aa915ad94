//! The flags of `plimsoll services` that shape a Service's plan. Those that are not given come from its Deployment.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Container, Service};
use kube::{Api, Client, ResourceExt};
use plimsoll_azure::service::{CLASS, FINALIZER};
use plimsoll_controller::service::azure::AzureOptions;
use plimsoll_controller::service::gcp::{CloudName, Enabled, Place};
use plimsoll_gcp::service::{Scope, Site};

const NAMESPACE: &str = "kube-system";
const DEPLOYMENT: &str = "plimsoll-services";
pub const HEADING: &str = "Services [default: as in the Deployment kube-system/plimsoll-services]";
const OFFLINE_STAND_INS: [(&str, &str); 2] = [("project", "my-project"), ("region", "us-central1")];
const SWITCHES: [&str; 3] = ["enable-l4-neg", "enable-l4-netlb-neg", "enable-l4-netlb-neg-default"];

/// None of these says where a token goes or comes from, so whoever can edit the Deployment cannot steer one.
const FROM_THE_DEPLOYMENT: [&str; 10] = [
    "cloud",
    "project",
    "region",
    "network",
    "subnet",
    "host-project",
    "node-tag",
    "cluster-name",
    "default-class",
    "require-load-balancer-class",
];

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct Shaping {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    enabled: Enabled,
    #[command(flatten)]
    azure: AzureOptions,
}

/// The controller that would serve a Service.
pub enum Controller {
    Google(Site, Scope),
    Azure(AzureOptions),
}

/// Values by the long name of their flag.
type Values = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug)]
pub struct ControllerFlags {
    values: Values,
    /// Whether `--cloud-config` is on the command line, and not merely in the environment.
    pub names_a_cloud_config: bool,
}

impl ControllerFlags {
    pub async fn or_as_deployed(&self, client: &Client) -> Self {
        let mut values = deployed(client).await.unwrap_or_default();
        values.extend(self.values.clone());
        Self { values, ..*self }
    }

    /// The controller's settings, and notes on how they were found.
    pub fn resolve(&self, service: &Service) -> Result<(Controller, Vec<String>)> {
        let mut values = self.values.clone();
        let class = service.spec.as_ref().and_then(|spec| spec.load_balancer_class.as_deref());
        let is_on_azure = class == Some(CLASS) || service.finalizers().iter().any(|held| held == FINALIZER);
        values.entry("cloud".to_owned()).or_insert_with(|| vec![if is_on_azure { "azure" } else { "gcp" }.to_owned()]);
        let knows_no_switch = !SWITCHES.iter().any(|switch| values.contains_key(*switch));
        if knows_no_switch {
            values.extend(SWITCHES.map(|switch| (switch.to_owned(), vec!["true".to_owned()])));
        }
        let words =
            values.iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")));
        let Shaping { place, enabled, azure } = Shaping::try_parse_from(words).map_err(|error| {
            let text = error.to_string();
            anyhow!(
                "the Deployment {NAMESPACE}/{DEPLOYMENT} has an {}",
                text.trim_start_matches("error: ").lines().next().unwrap_or_default()
            )
        })?;
        if place.cloud == CloudName::Azure {
            return Ok((Controller::Azure(azure), Vec::new()));
        }
        let note = "No --enable-l4-* flag is known, so the controller is taken to serve every kind.";
        let notes = knows_no_switch.then(|| note.to_owned()).into_iter().collect();
        Ok((Controller::Google(place.site()?, enabled.scope()?), notes))
    }

    pub fn resolve_offline(&self, service: &Service) -> Result<(Controller, Vec<String>)> {
        let (mut flags, mut stand_ins) = (self.clone(), Vec::new());
        for (flag, value) in OFFLINE_STAND_INS.into_iter().filter(|(flag, _)| !self.values.contains_key(*flag)) {
            flags.values.insert(flag.to_owned(), vec![value.to_owned()]);
            stand_ins.push(format!("{value} stands in for --{flag}."));
        }
        let (controller, mut notes) = flags.resolve(service)?;
        notes.extend(stand_ins.into_iter().filter(|_| matches!(controller, Controller::Google(..))));
        Ok((controller, notes))
    }
}

/// None if there is no such Deployment, or the user may not read it.
async fn deployed(client: &Client) -> Option<Values> {
    let deployment = Api::<Deployment>::namespaced(client.clone(), NAMESPACE).get(DEPLOYMENT).await.ok()?;
    let container = deployment.spec?.template.spec?.containers.into_iter().next()?;
    let mut variables = BTreeMap::new();
    let maps = container.env_from.iter().flatten().filter_map(|source| source.config_map_ref.as_ref());
    for map in maps.filter(|map| super::kubectl::is_object_name(&map.name)) {
        let map = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE).get_opt(&map.name).await.ok()?;
        variables.extend(map.and_then(|map| map.data).unwrap_or_default());
    }
    Some(values_of(&container, variables))
}

fn values_of(container: &Container, mut variables: BTreeMap<String, String>) -> Values {
    variables.extend(container.env.iter().flatten().filter_map(|env| Some((env.name.clone(), env.value.clone()?))));
    let expand = |word: &String| {
        variables.iter().fold(word.clone(), |word, (name, value)| word.replace(&format!("$({name})"), value))
    };
    let words: Vec<String> = container.command.iter().chain(&container.args).flatten().map(expand).collect();
    let values = |flag: &Arg| {
        let name = flag.get_long().filter(|name| FROM_THE_DEPLOYMENT.contains(name) || SWITCHES.contains(name))?;
        let given =
            words.iter().enumerate().filter_map(|(index, word)| match word.strip_prefix("--")?.strip_prefix(name)? {
                "" if flag.is_require_equals_set() => Some("true".to_owned()),
                "" => words.get(index + 1).cloned(),
                rest => rest.strip_prefix('=').map(str::to_owned),
            });
        let given = Some(given.collect::<Vec<_>>()).filter(|given| !given.is_empty());
        let values = given.or_else(|| Some(vec![variables.get(flag.get_env()?.to_str()?)?.clone()]))?;
        Some((name.to_owned(), values))
    };
    Shaping::command().get_arguments().filter_map(values).collect()
}

impl Args for ControllerFlags {
    fn augment_args(command: Command) -> Command {
        let optional = |flag: &Arg| flag.clone().required(false).hide_default_value(true).help_heading(HEADING);
        command.args(Shaping::command().get_arguments().map(optional))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ControllerFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |flag: &Arg| {
            let id = flag.get_id().as_str();
            matches.value_source(id).filter(|source| *source != ValueSource::DefaultValue)?;
            let values = matches.get_raw(id)?.map(|value| value.to_string_lossy().into_owned());
            Some((flag.get_long()?.to_owned(), values.collect()))
        };
        Ok(Self {
            values: Shaping::command().get_arguments().filter_map(given).collect(),
            names_a_cloud_config: matches.value_source("cloud_config") == Some(ValueSource::CommandLine),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_supplies_what_shapes_a_plan_and_never_an_endpoint() {
        let container = json!({
            "name": "controller",
            "args": ["services", "--enable-l4-neg", "--region", "$(WHERE)", "--azure-metadata-endpoint=https://elsewhere.test"],
            "env": [{"name": "WHERE", "value": "r"}, {"name": "PLIMSOLL_AZURE_CONFIG", "value": "/home/user/azure.json"}],
        });
        let from_map = [("PLIMSOLL_GCP_PROJECT", "p"), ("PLIMSOLL_GCP_REGION", "outranked")];
        let variables = from_map.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let values = values_of(&serde_json::from_value(container).unwrap(), variables);
        assert_eq!(json!(values), json!({"enable-l4-neg": ["true"], "project": ["p"], "region": ["r"]}));
    }
}
