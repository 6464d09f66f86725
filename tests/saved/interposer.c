// Preloaded into hotrow, so that a test decides the moment at which another program acts.
//
//   INTERPOSE_OPEN, INTERPOSE_RUN   before a path with this text is opened, this command runs
//   INTERPOSE_KILL                  the process is killed before it renames a path with this text
//   INTERPOSE_SPARED                but not the first so many times
//   INTERPOSE_NFS                   directories cannot be swapped, and their locks keep nobody out

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int is_named(const char* variable, const char* path) {
  return getenv(variable) != NULL && strstr(path, getenv(variable)) != NULL;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (is_named("INTERPOSE_OPEN", path)) {
    unsetenv("INTERPOSE_OPEN");
    if (system(getenv("INTERPOSE_RUN")) != 0) abort();
  }
  return ((int (*)(const char*, int, ...))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}

int rename(const char* from, const char* to) {
  static int seen = 0;
  const char* spared = getenv("INTERPOSE_SPARED");
  if (is_named("INTERPOSE_KILL", from) && seen++ == (spared ? atoi(spared) : 0)) raise(SIGKILL);
  return ((int (*)(const char*, const char*))dlsym(RTLD_NEXT, "rename"))(from, to);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  int (*real)(int, const char*, int, const char*, unsigned) = dlsym(RTLD_NEXT, "renameat2");
  if (getenv("INTERPOSE_NFS") == NULL) return real(from_folder, from, to_folder, to, flags);
  errno = EINVAL;
  return -1;
}

int flock(int descriptor, int operation) {
  struct stat status;
  if (getenv("INTERPOSE_NFS") && fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode))
    return 0;
  return ((int (*)(int, int))dlsym(RTLD_NEXT, "flock"))(descriptor, operation);
}
