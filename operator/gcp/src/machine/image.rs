//! Finds a VM's boot image, and whether the VM could boot it.

use plimsoll_crds::GCPMachineSpec;

use crate::compute::{Compute, Image, MachineTypeInfo};
use crate::{Problem, Reason, names};

/// CAPG's default comes first, so that its users keep their image. Image Builder makes the others.
const UBUNTU_RELEASES: [&str; 4] = ["1804", "2404", "2204", "2004"];

pub(super) struct BootImage {
    /// As the insert names it.
    pub link: String,
    /// The image, or why it could not be seen. Booting an image takes another permission than reading it.
    pub seen: Result<Image, Problem>,
}

impl BootImage {
    /// The one that the spec names, or else the one for the Kubernetes version.
    pub async fn of(
        compute: &Compute,
        project: &str,
        spec: &GCPMachineSpec,
        version: Option<&str>,
    ) -> Result<Self, Problem> {
        match Self::named(compute, project, spec).await? {
            Some(image) => Ok(image),
            None => Self::for_version(compute, project, version).await,
        }
    }

    /// The one that the spec names, if it names any. An error means that no VM can boot it.
    pub async fn named(compute: &Compute, project: &str, spec: &GCPMachineSpec) -> Result<Option<Self>, Problem> {
        let (field, link) = match (&spec.image, &spec.image_family) {
            (Some(image), _) => ("image", image),
            (None, Some(family)) => ("imageFamily", family),
            (None, None) => return Ok(None),
        };
        let read = match Reference::parse(link, project) {
            Reference::Image { project, name } => compute.image(project, name).await,
            Reference::Family { project, name } => compute.image_of_family(project, name).await,
            Reference::Unfamiliar => {
                let message = format!("{field} {link:?} has a form that cannot be looked up. Use {}.", form_of(field));
                return Ok(Some(Self { link: link.clone(), seen: Err(Problem::new(Reason::Unsupported, message)) }));
            }
            Reference::Malformed => {
                let message = format!("{field} {link:?} is no Compute Engine image. Use {}.", form_of(field));
                return Err(Problem::invalid(message));
            }
        };
        let seen = read.transpose().ok_or_else(|| {
            let message = format!("The image {link} does not exist. Create it, or use another {field}.");
            Problem::new(Reason::ImageNotFound, message)
        })?;
        Ok(Some(Self { link: link.clone(), seen: seen.map_err(Problem::from) }))
    }

    /// The project's own family for a Kubernetes version.
    async fn for_version(compute: &Compute, project: &str, version: Option<&str>) -> Result<Self, Problem> {
        let not_found = |why: String| Problem::new(Reason::ImageNotFound, format!("No image is named, and {why}."));
        let mut numbers = version.unwrap_or_default().trim_start_matches('v').split('.').map(str::parse::<u32>);
        let (Some(Ok(major)), Some(Ok(minor))) = (numbers.next(), numbers.next()) else {
            let why = "the Machine has no spec.version to derive one from. Set that, or image or imageFamily";
            return Err(not_found(why.to_owned()));
        };
        let families = UBUNTU_RELEASES.map(|release| format!("capi-ubuntu-{release}-k8s-v{major}-{minor}"));
        for family in &families {
            if let Some(image) = compute.image_of_family(project, family).await? {
                return Ok(Self { link: format!("projects/{project}/global/images/family/{family}"), seen: Ok(image) });
            }
        }
        let families = families.join(", ");
        Err(not_found(format!(
            "project {project} has none of the families {families}. Create one, or set image or imageFamily"
        )))
    }

    /// Refuses what was seen not to work.
    pub fn check(&self, spec: &GCPMachineSpec, machine_type: Option<&MachineTypeInfo>) -> Result<(), Problem> {
        let (Ok(image), link) = (&self.seen, &self.link) else { return Ok(()) };
        let states = [&*image.status, &*image.deprecated.state];
        if let [state @ ("FAILED" | "DELETING"), _] | [_, state @ ("OBSOLETE" | "DELETED")] = states {
            return Err(Problem::new(Reason::ImageNotFound, format!("The image {link} is {state}. Use another.")));
        }
        if let Some((built_for, has)) =
            known(&image.architecture).zip(machine_type.and_then(|it| known(&it.architecture)))
            && built_for != has
        {
            return Err(Problem::invalid(format!(
                "The image {link} is for {built_for}, and {} is {has}. Use another image or instanceType.",
                spec.instance_type
            )));
        }
        let needed = image.disk_size_gb.parse::<i64>().ok();
        match spec.root_device_size.filter(|size| *size != 0).zip(needed) {
            Some((size, needed)) if size < needed => Err(Problem::invalid(format!(
                "The image {link} needs {needed} GB, and rootDeviceSize is {size}. Raise that, or leave it out."
            ))),
            _ => Ok(()),
        }
    }
}

fn known(architecture: &str) -> Option<&str> {
    matches!(architecture, "ARM64" | "X86_64").then_some(architecture)
}

fn form_of(field: &str) -> &'static str {
    if field == "image" { "projects/PROJECT/global/images/NAME" } else { "projects/PROJECT/global/images/family/NAME" }
}

#[derive(Debug, PartialEq, Eq)]
enum Reference<'a> {
    Image {
        project: &'a str,
        name: &'a str,
    },
    Family {
        project: &'a str,
        name: &'a str,
    },
    /// Compute may take it all the same, as it does numeric ids.
    Unfamiliar,
    Malformed,
}

impl<'a> Reference<'a> {
    fn parse(link: &'a str, own_project: &'a str) -> Self {
        let Some((before, path)) = link.split_once("global/images/") else {
            return if link.starts_with("family/") { Self::Unfamiliar } else { Self::Malformed };
        };
        let project = match before.split_terminator('/').collect::<Vec<_>>()[..] {
            [] => own_project,
            [project] | [.., "projects", project] if names::check_project("", project).is_ok() => project,
            _ => return Self::Unfamiliar,
        };
        match path.strip_prefix("family/") {
            Some(name) if names::is_legal(name) => Self::Family { project, name },
            None if names::is_legal(path) => Self::Image { project, name: path },
            None if path.parse::<u64>().is_ok() => Self::Unfamiliar,
            _ => Self::Malformed,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_a_link_leads_to_its_image() {
        let image = |project| Reference::Image { project, name: "node" };
        for (link, expected) in [
            ("global/images/node", image("own")),
            ("other/global/images/node", image("other")),
            ("projects/example.com:other/global/images/node", image("example.com:other")),
            ("https://www.googleapis.com/compute/beta/projects/other/global/images/node", image("other")),
            ("global/images/family/nodes", Reference::Family { project: "own", name: "nodes" }),
            ("projects/123456/global/images/node", Reference::Unfamiliar),
            ("global/images/123456", Reference::Unfamiliar),
            ("registry.example.com/node:v1", Reference::Malformed),
            ("global/images/../networks/default", Reference::Malformed),
            ("node", Reference::Malformed),
        ] {
            assert_eq!(Reference::parse(link, "own"), expected, "{link}");
        }
    }

    #[test]
    fn a_deprecated_image_boots_and_an_obsolete_one_does_not() {
        let check = |state: &str| {
            let seen = Ok(Image::from_json(&json!({"status": "READY", "deprecated": {"state": state}})));
            BootImage { link: "node".to_owned(), seen }.check(&GCPMachineSpec::default(), None)
        };
        assert_eq!(check("DEPRECATED"), Ok(()));
        assert_eq!(check("OBSOLETE").unwrap_err().reason, Reason::ImageNotFound);
    }
}
