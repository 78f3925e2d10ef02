//! Reduces a function's name to what every build spells alike.
//!
//! Demanglers disagree on templates and lambdas, a lambda's number changes when another is added,
//! and `-gline-tables-only` records neither scopes nor parameters.

use alloc::string::String;
use alloc::vec::Vec;

/// Splits a demangled `name` into its scope and its unqualified name. Neither has a return type,
/// parameters, template arguments, unnamed types or a clone's suffix.
pub fn split_function_name(name: &str) -> (String, &str) {
    let mut components = Vec::new();
    let mut rest = name.split_once(" requires ").map_or(name, |(declarator, _)| declarator);
    // Whether a space precedes `rest`, which then starts a qualifier or ends a return type.
    let mut follows_space = false;
    while let Some(first) = rest.chars().next() {
        let identifier_length = rest.find(|it| !is_identifier_character(it)).unwrap_or(rest.len());
        let (identifier, after) = rest.split_at(identifier_length);
        rest = match first {
            '<' | '(' | '[' | '{' => skip_brackets(rest),
            '\'' => rest[1..].split_once('\'').map_or("", |(_, after)| after),
            '.' => break,
            _ if identifier.is_empty() => &rest[first.len_utf8()..],
            _ if ["const", "volatile", "restrict"].contains(&identifier) => after,
            _ if identifier.starts_with("$_") => after,
            _ => {
                if follows_space {
                    components.clear();
                }
                let (component, after) = match identifier {
                    "operator" => split_operator(rest),
                    _ => (identifier, after),
                };
                components.push(component);
                after
            }
        };
        // A name may start with `(anonymous namespace)::`.
        follows_space = first == ' ' || follows_space && matches!(first, '(' | ':');
    }
    let unqualified = components.pop().unwrap_or(name);
    (components.join("::"), unqualified)
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '~')
}

/// Returns what follows the bracket that closes the one at the start of `text`.
fn skip_brackets(text: &str) -> &str {
    let mut open = Vec::new();
    for (index, byte) in text.bytes().enumerate() {
        match (byte, open.last()) {
            (b'(' | b'[' | b'{', _) | (b'<', None | Some(b'<')) => open.push(byte),
            // Within other brackets, `<` and `>` may be operators.
            (b')' | b']' | b'}', _) | (b'>', Some(b'<')) => _ = open.pop(),
            _ => {}
        }
        if open.is_empty() {
            return &text[index + 1..];
        }
    }
    ""
}

/// Splits `text`, which starts with `operator`, after the operator's name.
fn split_operator(text: &str) -> (&str, &str) {
    const KEYWORD: &str = "operator";
    let symbols = &text[KEYWORD.len()..];
    if ["()", "[]"].iter().any(|pair| symbols.starts_with(pair)) {
        return text.split_at(KEYWORD.len() + 2);
    }
    if symbols.starts_with([' ', '"']) {
        // A conversion's type has no one spelling, so all such operators share a name.
        return (KEYWORD, text.find('(').map_or("", |index| &text[index..]));
    }
    let after = symbols.trim_start_matches(|it| "<>=!+-*/%^&|,".contains(it));
    let end = text.len() - after.len();
    // In `operator<<int>`, the last `<` opens the template arguments.
    let opens_arguments = end > KEYWORD.len() + 1
        && text[..end].ends_with('<')
        && !after.is_empty()
        && (!after.starts_with(['(', ' ', '[']) || after.starts_with("(lambda"));
    text.split_at(end - usize::from(opens_arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_every_spelling_of_a_function() {
        for (name, scope, unqualified) in [
            ("main", "", "main"),
            ("parse.llvm.123", "", "parse"),
            ("ns::List<int>::~List() (.cold)", "ns::List", "~List"),
            ("char const* ns::get<a<b>, (1 > 2)>(int) const &", "ns", "get"),
            ("void (anonymous namespace)::run<int>(int)", "", "run"),
            ("decay<>::type constant<int>(int&&, &&)", "", "constant"),
            ("call<(lambda at /a b/main.cpp:6:17)>", "", "call"),
            ("void call<main::$_1>(main::$_1)", "", "call"),
            ("auto main::$_3::operator()<int>(int) const", "main", "operator()"),
            ("main::$_3::operator()<int> [_ZZ4mainENK3$_3clIiEEDaT_]", "main", "operator()"),
            ("A::run[abi:cxx11]() const::'lambda0'(int)::operator()(int)", "A::run", "operator()"),
            ("A::run() const::{lambda(int)#2}::operator()(int)", "A::run", "operator()"),
            ("bool A::operator<<int>(int)", "A", "operator<"),
            ("operator< <int>", "", "operator<"),
            ("A& operator<<<int>(A&, int)", "", "operator<<"),
            ("A::operator<<(int)", "A", "operator<<"),
            ("A::operator->() const", "A", "operator->"),
            ("A<int>::operator std::basic_string<char>() const", "A", "operator"),
            ("non-virtual thunk to A::run()", "A", "run"),
            ("void create<int>(int) requires small<int>", "", "create"),
            ("größe(int)", "", "größe"),
        ] {
            assert_eq!(split_function_name(name), (scope.into(), unqualified), "{name}");
        }
    }
}
