AC_INIT([app], [1])
AC_PROG_CC
AC_CHECK_SIZEOF([long])
AC_CHECK_FUNCS([strdup reallocf])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
