//! The options that disable the checks of some libc functions. Each acts as a suppression, so that
//! no check has to read an option.

use crate::Options;

/// Patterns for the whole names of the functions whose bad accesses go unreported.
pub fn unchecked_functions(options: &Options) -> impl Iterator<Item = &'static str> {
    let switches = [
        (!crate::is_leak_only(), "*"),
        (options.check_printf, "*printf* *syslog*"),
        (options.replace_intrin && options.intercept_intrin, "*memcpy* *memmove* *memset*"),
        (options.replace_str, "*str* *stp* *wcs* index rindex ato*"),
        (options.intercept_strlen, "strlen strnlen"),
        (options.intercept_strstr, "strstr strcasestr"),
        (options.intercept_strspn, "strspn strcspn"),
        (options.intercept_strchr, "strchr strchrnul strrchr index rindex"),
        (options.intercept_strcmp, "strcmp strncmp"),
        (options.intercept_strtok, "strtok"),
        (options.intercept_strpbrk, "strpbrk"),
        (options.intercept_strndup, "strndup"),
        (options.intercept_memcmp, "memcmp bcmp"),
        (options.intercept_memmem, "memmem"),
        (options.intercept_stat, "*stat *stat64"),
        (options.intercept_send, "send*"),
    ];
    switches.into_iter().filter(|(is_on, _)| !is_on).flat_map(|(_, names)| names.split(' '))
}
