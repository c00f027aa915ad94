//! What `spec.loadBalancer` may hold.

use super::rule::{IS_IPV4_CIDR, Rule, has, optional_name};

const TYPE: &str = "(has(self.loadBalancerType) ? self.loadBalancerType : 'External')";

pub(super) fn rules() -> Vec<Rule> {
    [values(), needs()].concat()
}

fn values() -> Vec<Rule> {
    let at = |field: &str| format!(".spec.loadBalancer.{field}");
    vec![
        optional_name(&at("internalLoadBalancer.subnet"), "a subnet's name, not its URL"),
        optional_name(&at("internalLoadBalancer.addressName"), "an address's name, not its IP or URL"),
        optional_name(&at("externalLoadBalancer.addressName"), "an address's name, not its IP or URL"),
        Rule::new(
            at("internalLoadBalancer.ipAddress"),
            "self == '' || (isIP(self) && ip(self).family() == 4)",
            "use an IPv4 address without a prefix length, such as 10.0.0.10",
        ),
        Rule::new(
            at("internalLoadBalancer.allowedSourceRanges[]"),
            IS_IPV4_CIDR,
            "use an IPv4 CIDR range, such as 10.8.0.0/16, or 10.8.0.1/32 for one address",
        ),
        Rule::new(
            at("additionalPorts"),
            "self.all(a, self.exists_one(b, b.port == a.port && \
             (!has(a.exposure) || !has(b.exposure) || b.exposure == a.exposure)))",
            "a port is listed twice: remove one, or expose one as Internal and the other as External",
        )
        .also_in_templates(),
        Rule::new(
            at("healthCheck"),
            "!has(self.timeoutSeconds) || self.timeoutSeconds <= (has(self.intervalSeconds) ? self.intervalSeconds : 5)",
            "use no more than intervalSeconds, which is 5 when unset",
        )
        .blaming("timeoutSeconds"),
        Rule::new(
            at("healthCheck"),
            "!has(self.protocol) || self.protocol != 'TCP' || !has(self.path) || self.path == ''",
            "a TCP health check asks for no path: remove it, or set protocol to HTTPS",
        )
        .blaming("path"),
        Rule::new(
            at("healthCheck.path"),
            r#"self == '' || self.matches(r"^/[A-Za-z0-9/._~%!$&'()*+,;=:@?-]*$")"#,
            "use a URL path that starts with '/', such as /readyz",
        ),
    ]
}

/// Fields that would have no effect without a load balancer of some kind.
fn needs() -> Vec<Rule> {
    let has = |scheme: &str| format!("{TYPE} in ['{scheme}', 'InternalExternal']");
    let choose = |scheme: &str| format!("remove it, or set loadBalancerType to {scheme} or InternalExternal");
    let rule = |field: &str, is_fine: String, message: String| {
        Rule::new(".spec.loadBalancer", format!("{} || {is_fine}", is_empty(field)), message).blaming(field)
    };
    let address = |field: &str, scheme: &str| {
        rule(field, has(scheme), format!("this needs an {scheme} load balancer: {}", choose(scheme)))
    };
    let any = |field: &str| {
        let message = "type None has no load balancer: remove this, or choose another loadBalancerType";
        Rule::new(".spec.loadBalancer", format!("{TYPE} != 'None' || !has(self.{field})"), message).blaming(field)
    };
    vec![
        // Accepting this would let someone believe that their public endpoint is restricted.
        rule(
            "internalLoadBalancer.allowedSourceRanges",
            has("Internal"),
            format!("this cannot restrict an external load balancer, or one of your own: {}", choose("Internal")),
        ),
        address("internalLoadBalancer.addressName", "Internal"),
        address("externalLoadBalancer.addressName", "External"),
        rule(
            "additionalPorts",
            format!(
                "{TYPE} == 'InternalExternal' || \
                 ({TYPE} != 'None' && self.additionalPorts.all(p, !has(p.exposure) || p.exposure == {TYPE}))"
            ),
            "a port needs a load balancer that loadBalancerType leaves out: change the type or the port's exposure, \
             or remove the port"
                .to_owned(),
        ),
        any("healthCheck"),
    ]
}

fn is_empty(field: &str) -> String {
    format!("!({}) || size(self.{field}) == 0", has("self", field))
}
