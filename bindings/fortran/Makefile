# Builds the Fortran modules and their library into the current directory, for any compiler with Fortran 2018's
# C descriptors:   make -f PREFIX/share/fatnode/fortran/Makefile FC=flang
# MPICC is that of fatnode's MPI. If PREFIX has a space, build in a copy of this directory, with INCLUDE=PREFIX/include.
VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
ifeq ($(origin FC),default)
FC := gfortran
endif
MPICC ?= mpicc
FFLAGS ?= -O2
CFLAGS ?= -O2
INCLUDE ?= $(VPATH)../../../include

# The directory of the Fortran compiler's own ISO_Fortran_binding.h. Others than gfortran may answer with gfortran's.
FC_VERSION := $(shell $(FC) --version)
UNWRAPPED := $(firstword $(if $(findstring mpi,$(notdir $(firstword $(FC)))),$(shell $(FC) -show)) $(FC))
FC_ROOT := $(dir $(realpath $(shell command -v $(UNWRAPPED))))..
DESCRIPTORS ?= $(dir $(firstword $(wildcard \
    $(if $(findstring GNU Fortran,$(FC_VERSION)),$(shell $(FC) -print-file-name=include/ISO_Fortran_binding.h)) \
    $(FC_ROOT)/include/flang/ISO_Fortran_binding.h $(FC_ROOT)/opt/compiler/include/ISO_Fortran_binding.h \
    $(FC_ROOT)/include/ISO_Fortran_binding.h)))

# Flang has this on from release 20.
NEEDED := $(if $(findstring flang-new version 19,$(FC_VERSION)),-mmlir -allow-assumed-rank)

ENGINE := arrays.o client.o handlers.o progress.o
SERVICES := output.o variable.o reading.o checkpoint.o

libfatnode_fortran.a: $(patsubst %.F90,%.o,$(notdir $(wildcard $(VPATH)*.F90))) engine.o services.o
	rm -f $@ && $(AR) rcs $@ $^

$(ENGINE) values.o: base.o
layout.o attribute.o: values.o
$(SERVICES): layout.o attribute.o
fatnode.o: $(ENGINE) $(SERVICES)
os_data.o: fatnode.o
os.o: os_data.o

%.o: %.F90
	$(FC) $(FFLAGS) $(NEEDED) -fPIC -c $<

%.o: %.c descriptors.h
	$(if $(DESCRIPTORS),,$(error set DESCRIPTORS to the directory of $(FC)'s ISO_Fortran_binding.h))
	$(MPICC) $(CFLAGS) -fPIC -fno-plt -I"$(INCLUDE)" -isystem "$(DESCRIPTORS)" -c $<
