//! MQ's patterns of addresses, as networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// A pattern that needs more cannot be enforced.
const MAX_NETWORKS: usize = 256;

/// Each part's least and greatest value, and a part's width in bits.
fn ranges(pattern: &str) -> Option<(Vec<(u32, u32)>, u32)> {
    if let Ok(address) = pattern.parse::<Ipv6Addr>() {
        return Some((
            address.segments().iter().map(|it| ((*it).into(), (*it).into())).collect(),
            16,
        ));
    }
    let (separator, radix, count, bits) =
        if pattern.contains(':') { (':', 16, 8, 16) } else { ('.', 10, 4, 8) };
    let any = (0, (1 << bits) - 1);
    let number = |text: &str| u32::from_str_radix(text, radix).ok().filter(|it| *it <= any.1);
    let range = |part: &str| match part.split_once('-') {
        _ if part == "*" => Some(any),
        Some((from, to)) => Some((number(from)?, number(to)?)).filter(|it| it.0 <= it.1),
        None => number(part).map(|it| (it, it)),
    };
    let mut all = pattern.split(separator).map(range).collect::<Option<Vec<_>>>()?;
    // A lone `*` stands for all the parts that are left out.
    if let Some(place) = all
        .iter()
        .position(|it| *it == any)
        .filter(|_| pattern.matches('*').count() == 1 || pattern.ends_with('*'))
    {
        let place = if pattern.ends_with('*') { all.len() } else { place };
        let missing = usize::saturating_sub(count, all.len());
        all.splice(place..place, vec![any; missing]);
    }
    (all.len() == count).then_some((all, bits))
}

/// The networks that a pattern comes to, where `None` is every address. It gives nothing for a
/// host's name.
pub fn networks(pattern: &str) -> Option<Vec<Option<String>>> {
    if pattern.is_empty() || pattern == "*" {
        return Some(vec![None]);
    }
    let (parts, bits) = ranges(pattern)?;
    let width = parts.len() as u32 * bits;
    let last = parts.iter().rposition(|it| *it != (0, (1 << bits) - 1)).unwrap_or(0);
    let mut prefixes = vec![0u128];
    for (from, to) in &parts[..last] {
        if prefixes.len() * (to - from + 1) as usize > MAX_NETWORKS {
            return None;
        }
        let longer =
            |prefix: &u128| Vec::from_iter((*from..=*to).map(|it| prefix << bits | u128::from(it)));
        prefixes = prefixes.iter().flat_map(longer).collect();
    }
    let (length, (mut from, to), mut all) = ((last as u32 + 1) * bits, parts[last], Vec::new());
    while from <= to {
        let free = from.trailing_zeros().min((to - from + 1).ilog2());
        for prefix in &prefixes {
            let first = (prefix << bits | u128::from(from)) << (width - length);
            let address: IpAddr = match width {
                32 => Ipv4Addr::from(first as u32).into(),
                _ => Ipv6Addr::from(first).into(),
            };
            all.push(Some(match address.to_canonical() {
                mapped if mapped != address => {
                    format!("{mapped}/{}", (length - free).saturating_sub(96))
                }
                _ => format!("{address}/{}", length - free),
            }));
        }
        from += 1 << free;
    }
    (all.len() <= MAX_NETWORKS).then_some(all)
}

/// The most specific sorts first: narrow ranges before wide ones, then host names, then `*`.
pub fn precedence(pattern: &str) -> (u8, Vec<u32>) {
    match ranges(pattern) {
        _ if pattern.is_empty() || pattern == "*" => (2, Vec::new()),
        Some((parts, _)) => (0, parts.iter().map(|(from, to)| to - from).collect()),
        None => (1, Vec::new()),
    }
}
