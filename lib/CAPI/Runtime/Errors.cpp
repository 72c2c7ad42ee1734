#include "Handles.h"

static thread_local std::string lastError;

ConvStatus conv::noteFailure() noexcept {
  try {
    throw;
  } catch (const Error &error) {
    lastError = error.what();
    return static_cast<ConvStatus>(error.status);
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
    return ConvStatusAllocFailed;
  } catch (const std::exception &error) {
    lastError = error.what();
    return ConvStatusInternalError;
  } catch (...) {
    lastError = "unknown error";
    return ConvStatusUnknownError;
  }
}

const char *convGetLastError() { return lastError.c_str(); }
