//! A public IP prefix. Only its zones and its region are read.

use super::body::Empty;
use super::description::{Description, NETWORK};

pub static DESCRIPTION: Description = Description::of::<Empty>("public IP prefix", NETWORK, "publicIPPrefixes");
