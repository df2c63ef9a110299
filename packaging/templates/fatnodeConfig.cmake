# Defines fatnode::fatnode, fatnode::static and, if it is installed, fatnode::fortran. Each brings MPI along.
include(CMakeFindDependencyMacro)

# Unless the project has chosen an MPI, it gets the one that fatnode is built for.
macro(_fatnode_suggest language wrapper)
  if(NOT MPI_${language}_COMPILER AND NOT MPI_HOME AND EXISTS "${wrapper}")
    set(MPI_${language}_COMPILER "${wrapper}" CACHE FILEPATH "MPI compiler for ${language}")
  endif()
endmacro()
_fatnode_suggest(C "@MPICC@")
_fatnode_suggest(CXX "@MPICXX@")
_fatnode_suggest(Fortran "@MPIFC@")
find_dependency(MPI)

get_filename_component(_fatnode_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

function(_fatnode_import name kind file headers)
  if(NOT TARGET fatnode::${name} AND EXISTS "${_fatnode_prefix}/lib/${file}")
    add_library(fatnode::${name} ${kind} IMPORTED)
    set_target_properties(fatnode::${name} PROPERTIES
      IMPORTED_LOCATION "${_fatnode_prefix}/lib/${file}"
      INTERFACE_INCLUDE_DIRECTORIES "${_fatnode_prefix}/${headers}"
      INTERFACE_LINK_LIBRARIES "${ARGN}")
  endif()
endfunction()

set(_fatnode_mpi)
if(TARGET MPI::MPI_C)
  set(_fatnode_mpi MPI::MPI_C)
  # In C++, mpi.h may refer to the library of MPI's C++ bindings.
  if(TARGET MPI::MPI_CXX)
    list(APPEND _fatnode_mpi "$<$<LINK_LANGUAGE:CXX>:MPI::MPI_CXX>")
  endif()
elseif(TARGET MPI::MPI_CXX)
  set(_fatnode_mpi MPI::MPI_CXX)
endif()
separate_arguments(_fatnode_private UNIX_COMMAND "@PRIVATE_LIBS@")

_fatnode_import(fatnode SHARED libfatnode.so include ${_fatnode_mpi})
_fatnode_import(static STATIC libfatnode.a include ${_fatnode_mpi} ${_fatnode_private})
if(TARGET MPI::MPI_Fortran)
  _fatnode_import(fortran SHARED libfatnode_fortran.so include/fatnode fatnode::fatnode MPI::MPI_Fortran)
endif()

foreach(_fatnode_component IN LISTS fatnode_FIND_COMPONENTS)
  if(TARGET fatnode::${_fatnode_component})
    set(fatnode_${_fatnode_component}_FOUND TRUE)
  elseif(fatnode_FIND_REQUIRED_${_fatnode_component})
    set(fatnode_FOUND FALSE)
    set(fatnode_NOT_FOUND_MESSAGE "fatnode::${_fatnode_component} is not installed, or its language is not enabled")
  endif()
endforeach()
