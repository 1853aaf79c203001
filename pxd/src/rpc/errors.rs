//! px's errors as JSON-RPC errors.

use jsonrpsee::core::server::MethodResponse;
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Id};
use px_proto::{ERROR_CODE, Error};

pub fn error_object(error: Error) -> ErrorObjectOwned {
    coded(ERROR_CODE, error)
}

pub fn coded(code: i32, error: Error) -> ErrorObjectOwned {
    ErrorObject::owned(code, error.message.clone(), Some(error))
}

pub fn unaddressed(error: ErrorObjectOwned) -> String {
    refusal(Id::Null, error)
}

pub fn refusal(id: Id<'_>, error: ErrorObjectOwned) -> String {
    MethodResponse::error(id, error).into_json().get().into()
}
