// What the C++ files share: objects behind handles, and exceptions as messages.
#pragma once

#include <c10/util/Exception.h>

#include <cstring>

#include "native.h"

template <class T>
T& object(advgap_handle handle) {
  return *reinterpret_cast<T*>(handle);
}

template <class F>
char* guarded(F&& body) {
  try {
    body();
    return nullptr;
  } catch (const c10::Error& e) {
    return strdup(e.what_without_backtrace());
  } catch (const std::exception& e) {
    return strdup(e.what());
  }
}
