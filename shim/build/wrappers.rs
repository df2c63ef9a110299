//! Writes one `export!` for the `MPI_` name of each function, and one for its `PMPI_` name.

use std::fmt::Write;

use crate::header::Functions;

pub fn generate(functions: &Functions) -> String {
    let mut code = String::new();
    for (name, communicators) in functions {
        let Some(handler) = handler(name) else { continue };
        let parameters: Vec<_> = (0..communicators.len()).map(|index| format!("a{index}")).collect();
        let argument = |(parameter, &is_communicator): (&String, &bool)| {
            if is_communicator { format!("world::own({parameter})") } else { parameter.clone() }
        };
        let arguments = parameters.iter().zip(communicators).map(argument).collect::<Vec<_>>().join(", ");
        let parameters = parameters.join(", ");
        for prefix in ["", "P"] {
            writeln!(code, "export!({prefix}{name}({parameters}) => {handler}[{arguments}]);").expect("a string grows");
        }
    }
    code
}

/// The shim's function that takes the call, or `None` if the call is to go straight to MPI.
fn handler(name: &str) -> Option<&'static str> {
    let is_conversion = ["_c2f", "_f2c", "_toint", "_fromint"].iter().any(|suffix| name.ends_with(suffix));
    Some(match name {
        "MPI_Init" => "start::init",
        "MPI_Init_thread" => "start::init_thread",
        "MPI_Initialized" => "stage::initialized",
        "MPI_Finalized" => "stage::finalized",
        "MPI_Finalize" => "finish::finalize",
        "MPI_Abort" => "finish::abort",
        "MPI_Comm_set_errhandler" | "MPI_Errhandler_set" => "world::set_errhandler",
        "MPI_Comm_get_attr" | "MPI_Attr_get" => "attributes::get",
        "MPI_Comm_create_keyval" | "MPI_Keyval_create" | "MPIX_Comm_create_keyval_x" => "callbacks::create_keyval",
        "MPI_Comm_create_errhandler" | "MPI_Errhandler_create" => "callbacks::create_errhandler",
        "MPIX_Comm_create_errhandler_x" => "callbacks::create_extended_errhandler",
        "MPI_Session_init" => "sessions::init",
        "MPI_Session_finalize" => "sessions::finalize",
        "MPI_Group_from_session_pset" => "sessions::group",
        "MPI_Session_get_pset_info" => "sessions::info",
        // A converted handle still means what the program takes it to. The family's module has the exceptions.
        _ if is_conversion || name.starts_with("MPI_T_") => return None,
        // Open MPI declares callbacks such as MPI_NULL_COPY_FN as functions.
        _ if name == name.to_uppercase() => return None,
        _ if name.starts_with("MPI_File_") => "call::forward_io",
        _ => "call::forward",
    })
}
