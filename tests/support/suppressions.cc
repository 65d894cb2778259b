// What the sanitizers report in libraries that are not ours.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

// The prebuilt Abseil counts a Status's references where TSan cannot see. OpenBLAS likewise
// locks the scratch buffers that its kernels take turns with, and TSan sees nothing of it but its
// calls of memcpy and memset on them.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:::StatusRep::Unref\nrace:::Status::Unref\nrace:libopenblas.so\n";
}

// The OpenMP runtime leaves one block behind at exit.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:kmp_allocate\n";
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
