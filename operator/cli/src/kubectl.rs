//! Reaching a cluster as kubectl does.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args, ValueHint};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

#[derive(Clone, Debug, Args)]
pub struct KubeFlags {
    /// The kubeconfig to use [default: KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(long, short = 'n', value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
}

impl KubeFlags {
    /// A client whose default namespace is the one that the flags ask for.
    pub async fn connect(&self) -> Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match &self.kubeconfig {
            Some(path) => {
                let unusable = || format!("cannot use --kubeconfig {}", path.display());
                let file = Kubeconfig::read_from(path).with_context(unusable)?;
                Config::from_custom_kubeconfig(file, &options).await.with_context(unusable)?
            }
            None if self.context.is_some() => {
                Config::from_kubeconfig(&options).await.context("cannot use --context")?
            }
            None => Config::infer().await.context("found no Kubernetes cluster; set KUBECONFIG or --kubeconfig")?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Client::try_from(config).context("the Kubernetes configuration is unusable")
    }
}

/// The client puts names into URLs as they are, so each is checked first.
pub fn is_object_name(name: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && !part.ends_with('-')
            && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_part)
}

pub fn namespace(text: &str) -> Result<String, String> {
    if is_object_name(text) && text.len() <= 63 && !text.contains('.') {
        return Ok(text.to_owned());
    }
    Err("a namespace's name has at most 63 lower-case letters, digits and '-'".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_steer_the_request() {
        assert!(is_object_name("gcp.key-1"));
        for name in ["", "..", "a..b", "-a", "a/../../other/secrets/b", "a?watch=true", "a%2Fb", "a b", "A"] {
            assert!(!is_object_name(name), "{name}");
        }
    }
}
