//! Writes one `export!` for the `MPI_` name of each function, and one for its `PMPI_` name.

use std::fmt::Write;

use crate::header::{Header, Parameter};

pub fn generate(header: &Header) -> String {
    let mut code = String::new();
    for (name, kinds) in &header.functions {
        let Some(handler) = handler(name, header.is_open_mpi) else { continue };
        let parameters: Vec<_> = (0..kinds.len()).map(|index| format!("a{index}")).collect();
        let argument = |(parameter, &kind): (&String, &Parameter)| {
            if kind == Parameter::Comm { format!("world::own({parameter})") } else { parameter.clone() }
        };
        let arguments = parameters.iter().zip(kinds).map(argument).collect::<Vec<_>>().join(", ");
        let parameters = parameters.join(", ");
        let call = match effect(name, kinds) {
            Some(effect) if handler == "call::forward" => {
                format!("call::tracked[{arguments}], traffic::Effect::{effect}")
            }
            Some(effect) if handler == "call::forward_io" => {
                format!("call::tracked_io[{arguments}], traffic::Effect::{effect}")
            }
            _ => format!("{handler}[{arguments}]"),
        };
        for prefix in ["", "P"] {
            writeln!(code, "export!({prefix}{name}({parameters}) => {call});").expect("a string grows");
        }
    }
    code
}

/// What the call means for the progress engine, as an expression in its parameters.
fn effect(name: &str, kinds: &[Parameter]) -> Option<String> {
    let count = kinds.iter().rposition(|&kind| kind == Parameter::Count).map_or("0".to_owned(), |at| format!("a{at}"));
    let last = format!("a{}", kinds.len().checked_sub(1)?);
    let completes = |requests, reported| format!("Completes({requests}, traffic::Reported::{reported})");
    Some(match name.trim_start_matches("MPI_").trim_end_matches("_c") {
        "Wait" => completes("1, a0", "All"),
        "Waitall" => completes("a0, a1", "All"),
        "Test" => completes("1, a0", "AllIf(a1)"),
        "Testall" => completes("a0, a1", "AllIf(a2)"),
        "Waitany" | "Testany" => completes("a0, a1", "One(a2)"),
        "Waitsome" | "Testsome" => completes("a0, a1", "Some(a2, a3)"),
        "Start" => "Activates(1, a0)".to_owned(),
        "Startall" => "Activates(a0, a1)".to_owned(),
        "Request_free" => "Frees(a0)".to_owned(),
        "Bsend" => format!("Buffers({count})"),
        "Win_create" | "Win_allocate" | "Win_create_dynamic" => format!("OpensWindow({last})"),
        "Win_free" => "ClosesWindow(a0)".to_owned(),
        "Put" | "Get" | "Accumulate" | "Get_accumulate" => format!("UsesWindow({count})"),
        // The target cannot know how much will come.
        "Win_fence" | "Win_post" => "UsesWindow(usize::MAX)".to_owned(),
        "Cancel" => return None,
        _ if kinds.last() != Some(&Parameter::Request) => return None,
        name if name.ends_with("_init") => format!("Prepares({last}, {count})"),
        _ => format!("Starts({count})"),
    })
}

/// The shim's function that takes the call, or `None` if the call is to go straight to MPI.
fn handler(name: &str, is_open_mpi: bool) -> Option<&'static str> {
    let is_conversion = ["_c2f", "_f2c", "_toint", "_fromint"].iter().any(|suffix| name.ends_with(suffix));
    Some(match name {
        "MPI_Init" => "start::init",
        "MPI_Init_thread" => "start::init_thread",
        "MPI_Query_thread" => "progress::query_thread",
        "MPI_Initialized" => "stage::initialized",
        "MPI_Finalized" => "stage::finalized",
        "MPI_Finalize" => "finish::finalize",
        "MPI_Abort" => "finish::abort",
        "MPI_Comm_set_errhandler" | "MPI_Errhandler_set" => "world::set_errhandler",
        "MPI_Comm_get_attr" | "MPI_Attr_get" => "attributes::get",
        "MPI_Comm_create_keyval" | "MPI_Keyval_create" | "MPIX_Comm_create_keyval_x" => "callbacks::create_keyval",
        "MPI_Comm_create_errhandler" | "MPI_Errhandler_create" => "callbacks::create_errhandler",
        "MPIX_Comm_create_errhandler_x" => "callbacks::create_extended_errhandler",
        "MPIX_Grequest_class_create" => "family::file_requests::create_class",
        "MPIX_Grequest_class_allocate" => "family::file_requests::allocate",
        "MPI_Grequest_complete" if !is_open_mpi => "family::file_requests::complete",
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
