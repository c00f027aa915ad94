//! The settings that were last applied in full. They tell an edit to the spec from a change made by hand in the cloud.

use plimsoll_crds::{Scheme, SubnetSpec};

use super::probe::Target;
use super::{AppliedSettings, Settings};

/// A part of the spec that decides a field in which a hand edit can give access.
#[derive(Clone, Debug)]
pub(super) enum Setting<'a> {
    Ports,
    Clients,
    InternalAccess,
    Probe,
    NatPorts,
    Subnet(&'a SubnetSpec),
}

impl Settings {
    pub fn applied(&self) -> AppliedSettings {
        let subnets = self.subnets.iter().map(|(_, subnet)| Setting::Subnet(subnet));
        let all = [Setting::Ports, Setting::Clients, Setting::InternalAccess, Setting::Probe, Setting::NatPorts];
        AppliedSettings(all.into_iter().chain(subnets).map(|setting| self.entry(&setting)).collect())
    }

    /// Whether the cloud was given this very value, so that a difference now is someone else's doing.
    pub(super) fn was_applied(&self, setting: &Setting<'_>) -> bool {
        let (name, value) = self.entry(setting);
        self.record.applied.0.get(&name) == Some(&value)
    }

    /// Whether the cloud is known to have been given another value.
    pub(super) fn has_changed(&self, setting: &Setting<'_>) -> bool {
        !self.record.applied.is_empty() && !self.was_applied(setting)
    }

    fn entry(&self, setting: &Setting<'_>) -> (String, String) {
        let internal = &self.internal;
        let (name, value) = match setting {
            Setting::Ports => {
                let backend = self.network.load_balancer_backend_port.map_or("unset".into(), |port| port.to_string());
                let side = |scheme| if scheme == Scheme::Internal { "i" } else { "e" };
                let additional = self.ports.iter().map(|port| format!(" {}{}", port.number, side(port.scheme)));
                ("ports", additional.fold(backend, |all, port| all + &port))
            }
            Setting::Clients if !internal.allowed_source_ranges.is_empty() => ("clients", "listed".to_owned()),
            Setting::Clients => {
                let [subnet, address] =
                    [&internal.subnet, &internal.address_name].map(|it| it.as_deref().unwrap_or("-"));
                ("clients", format!("{subnet} {address} {}", internal.name.as_deref().unwrap_or("-")))
            }
            Setting::InternalAccess => ("internalAccess", internal.internal_access.to_string()),
            Setting::Probe => match &self.probe.asked {
                None => ("healthCheck", "unset".to_owned()),
                Some(Target::Tcp) => ("healthCheck", "TCP".to_owned()),
                Some(Target::Https(path)) => ("healthCheck", path.clone()),
            },
            Setting::NatPorts => ("minPortsPerVm", self.network.min_ports_per_vm.to_string()),
            Setting::Subnet(subnet) => {
                let name = format!("{}/{}", subnet.region.as_ref().unwrap_or(&self.location().region), subnet.name);
                return (name, format!("{} {}", subnet.stack_type, subnet.private_google_access));
            }
        };
        (name.to_owned(), value)
    }
}
