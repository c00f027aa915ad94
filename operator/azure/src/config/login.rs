//! Which cloud to talk to, and as whom.

use std::path::PathBuf;

use azure_core::credentials::Secret;
use plimsoll_cloud::is_secure;
use url::Url;

use super::file::File;

const PUBLIC: [&str; 3] = ["management.azure.com", "login.microsoftonline.com", "management.core.windows.net"];
const CHINA: [&str; 3] = ["management.chinacloudapi.cn", "login.chinacloudapi.cn", "management.core.chinacloudapi.cn"];
const GOVERNMENT: [&str; 3] =
    ["management.usgovcloudapi.net", "login.microsoftonline.us", "management.core.usgovcloudapi.net"];

#[derive(Clone, Debug)]
pub enum Place {
    /// The hosts of Resource Manager, of the login, and of the tokens' audience.
    Known([&'static str; 3]),
    /// A Resource Manager that says itself where to log in to the cloud of this name.
    Described { resource_manager: Url, cloud: Option<String> },
}

#[derive(Clone, Debug)]
pub enum Identity {
    Workload {
        tenant: String,
        client: String,
        token_file: PathBuf,
    },
    /// Assigned by the system, or else named by its client id or its resource id.
    Managed(Option<String>),
    Secret {
        tenant: String,
        client: String,
        secret: Secret,
    },
}

pub(super) fn place(file: &File) -> Result<Place, String> {
    if let Some(endpoint) = file.text("resourceManagerEndpoint")? {
        let resource_manager = secure_url(endpoint).map_err(|fix| format!("resourceManagerEndpoint {fix}"))?;
        return Ok(Place::Described { resource_manager, cloud: file.text("cloud")?.map(str::to_owned) });
    }
    let clouds = [
        ("AzurePublicCloud", PUBLIC),
        ("AzureCloud", PUBLIC),
        ("AzureChinaCloud", CHINA),
        ("AzureUSGovernmentCloud", GOVERNMENT),
        ("AzureUSGovernment", GOVERNMENT),
    ];
    file.choice("cloud", &clouds).map(Place::Known).map_err(|fix| format!("{fix}, or set resourceManagerEndpoint"))
}

pub(super) fn identity(file: &File, variable: impl Fn(&str) -> Option<String>) -> Result<Identity, String> {
    let variable = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    let setting = |key: &str, name: &str| Ok::<_, String>(variable(name).or(file.text(key)?.map(str::to_owned)));
    let required =
        |key: &str, name: &str| setting(key, name)?.ok_or_else(|| format!("{key} is missing; add it, or set {name}"));
    let tenant = || required("tenantId", "AZURE_TENANT_ID");
    let client = || required("aadClientId", "AZURE_CLIENT_ID");

    if let Some(other) = file.text("networkResourceTenantID")?
        && !other.eq_ignore_ascii_case(&tenant()?)
    {
        return Err("networkResourceTenantID names a second tenant, which is not supported; remove it".to_owned());
    }
    if variable("AZURE_FEDERATED_TOKEN_FILE").is_some()
        || file.switch("useFederatedWorkloadIdentityExtension")? == Some(true)
    {
        let token_file = required("aadFederatedTokenFile", "AZURE_FEDERATED_TOKEN_FILE")?.into();
        return Ok(Identity::Workload { tenant: tenant()?, client: client()?, token_file });
    }
    if file.switch("useManagedIdentityExtension")? == Some(true) {
        return Ok(Identity::Managed(setting("userAssignedIdentityID", "AZURE_CLIENT_ID")?));
    }
    match setting("aadClientSecret", "AZURE_CLIENT_SECRET")? {
        Some(secret) => Ok(Identity::Secret { tenant: tenant()?, client: client()?, secret: Secret::new(secret) }),
        None => Err(format!(
            "{}; set aadClientSecret, useManagedIdentityExtension or useFederatedWorkloadIdentityExtension",
            if file.sets("aadClientCertPath") {
                "client certificates are not supported"
            } else {
                "it has no credentials"
            }
        )),
    }
}

/// A URL that secrets may be sent to.
pub fn secure_url(text: &str) -> Result<Url, String> {
    Url::parse(text).ok().filter(is_secure).ok_or_else(|| format!("is {text:?}; use a URL that starts with https://"))
}
