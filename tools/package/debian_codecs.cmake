# CPack reads this. dpkg-shlibdeps sees only the libraries that are linked, so this adds the packages of those that
# gemcut loads itself. Their names differ between releases of Debian.
list(TRANSFORM CPACK_GEMCUT_CODECS REPLACE ".*/" "*-linux-gnu/" OUTPUT_VARIABLE patterns)
execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE owners COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" owners "${owners}")
list(TRANSFORM owners REPLACE ":.*" "")
list(REMOVE_DUPLICATES owners)
list(JOIN owners ", " CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS)
