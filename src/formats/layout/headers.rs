//! What R and Python pack into the name of a column or a row.

use crate::formats::elements::element;

/// The items of a Python tuple such as `('posterior', "St. Paul's", np.int64(0))`.
pub(super) fn tuple(text: &str) -> Option<Vec<String>> {
    let mut characters = text.trim().strip_prefix('(')?.strip_suffix(')')?.chars();
    let (mut items, mut item, mut quote, mut depth) = (Vec::new(), String::new(), None, 0);
    while let Some(c) = characters.next() {
        match (c, quote) {
            ('\\', Some(_)) => item.extend(characters.next()),
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => item.push(c),
            ('\'' | '"', None) => quote = Some(c),
            (',', None) if depth == 0 => items.push(std::mem::take(&mut item)),
            // What came before was the name of a type.
            ('(', None) => (item, depth) = (String::new(), depth + 1),
            (')', None) => depth -= 1,
            (' ', None) => {}
            (_, None) => item.push(c),
        }
    }
    items.push(item);
    (quote.is_none() && items.len() > 1).then_some(items)
}

/// The variable that ArviZ calls `('t[0]', 'a')` or `('t', 'a')`, given those items.
pub(super) fn arviz_name(items: &[String]) -> String {
    match items {
        [indexed, ..] if indexed.ends_with(']') => indexed.clone(),
        [stem, labels @ ..] => element(stem, labels),
        [] => String::new(),
    }
}

/// A column that holds one chain of one variable.
pub(super) struct Member<'a> {
    pub chain: usize,
    pub variable: &'a str,
    /// Whether the name has the word "chain".
    pub is_certain: bool,
}

/// Splits `chain1.mu` (NIMBLE), `chain.1.mu` (RStan), and `1.mu` or `X1.mu` (posterior).
pub(super) fn member(name: &str) -> Option<Member<'_>> {
    const PREFIXES: [&str; 8] = ["", "X", "chain", "chain.", "chain:", "chain_", "chain ", "samples.chain"];
    let (prefix, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let is_prefix =
        |known: &&str| *known == prefix || (known.len() > 1 && known.eq_ignore_ascii_case(prefix));
    let (number, variable) = rest.split_once('.').filter(|_| PREFIXES.iter().any(is_prefix))?;
    // `X1.2` is an element of a matrix.
    variable.chars().next().filter(|first| !first.is_ascii_digit())?;
    Some(Member { chain: number.parse().ok()?, variable, is_certain: prefix.len() > 1 })
}

/// Splits `a, b, a.1, b.1`, which R and pandas make of chains that are bound side by side.
pub(super) fn renumbered(names: &[String]) -> Option<Vec<Member<'_>>> {
    let second = format!("{}.1", names.first()?);
    let width = names.iter().position(|name| *name == second)?;
    let member = |(column, name): (usize, &String)| {
        let (chain, variable) = (column / width, &names[column % width]);
        let member = Member { chain: chain + 1, variable, is_certain: false };
        (chain == 0 || *name == format!("{variable}.{chain}")).then_some(member)
    };
    names.iter().enumerate().map(member).collect()
}

/// `s[1,2]`, of which R's `data.frame` made `s.1.2.` or `s.1..2.`. Any other name stays.
pub(super) fn unmangled(name: &str) -> String {
    let (mut stem, mut indices) = (name.strip_suffix('.').unwrap_or_default(), Vec::new());
    while let Some((rest, index)) = stem.rsplit_once('.').filter(|(_, index)| index.parse::<usize>().is_ok())
    {
        stem = rest.strip_suffix('.').unwrap_or(rest);
        indices.insert(0, index);
    }
    if indices.is_empty() { name.into() } else { element(stem, indices) }
}
