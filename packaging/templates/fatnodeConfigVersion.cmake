set(PACKAGE_VERSION "@VERSION@")

# Releases are compatible within a major version, and before 1.0 within a minor one.
string(REGEX MATCH "^(0\\.[0-9]+|[0-9]+)" _fatnode_have "${PACKAGE_VERSION}")
string(REGEX MATCH "^(0\\.[0-9]+|[0-9]+)" _fatnode_want "${PACKAGE_FIND_VERSION}")
if(_fatnode_have STREQUAL _fatnode_want AND NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
