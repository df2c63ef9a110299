! fatnode's Fortran interface. Every name that it gives the program starts with `fatnode_`.
module fatnode
  use fatnode_base, only: fatnode_offload, fatnode_handler, fatnode_request, fatnode_call, fatnode_last_error, &
                          fatnode_abort, FATNODE_OK, FATNODE_ERROR_USAGE, FATNODE_ERROR_HANDLER, FATNODE_ERROR_SERVER, &
                          FATNODE_ERROR_MEMORY, FATNODE_ERROR_SETUP, FATNODE_ERROR_SYSTEM, FATNODE_ERROR_INTERNAL, &
                          FATNODE_COPY, FATNODE_SHARE, FATNODE_BORROW, FATNODE_FILL, FATNODE_UPDATE, FATNODE_HOME, &
                          FATNODE_LEAST_BUSY, fatnode_output, FATNODE_HDF5, FATNODE_NPY, FATNODE_REFUSE, &
                          FATNODE_REPLACE, FATNODE_RESUME, FATNODE_SUM, FATNODE_MIN, FATNODE_MAX
  use fatnode_attributes, only: fatnode_attribute
  use fatnode_layouts, only: fatnode_layout
  use fatnode_arrays
  use fatnode_checkpointing
  use fatnode_client
  use fatnode_handlers
  use fatnode_outputs
  use fatnode_progress_engine
  use fatnode_reading
  use fatnode_variables
  implicit none
end module
