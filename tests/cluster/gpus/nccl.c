/* A stand-in for libnccl.so.2. It logs each communicator that XLA asks for, and moves no data. */
#include <unistd.h>
#include "standin.h"

typedef struct { char text[128]; } Id;
typedef struct { int count, rank; } Comm;

STUB(ncclGroupStart, 0) STUB(ncclGroupEnd, 0) STUB(ncclCommDestroy, 0) STUB(ncclCommAbort, 0) STUB(ncclCommFinalize, 0)
STUB(ncclAllReduce, 0) STUB(ncclAllGather, 0) STUB(ncclReduceScatter, 0) STUB(ncclBroadcast, 0)
STUB(ncclSend, 0) STUB(ncclRecv, 0) STUB(ncclCommRegister, 0) STUB(ncclCommDeregister, 0)

int ncclGetVersion(int *version) { *version = atoi(getenv("STANDIN_NCCL") ?: "23207"); return 0; }
const char *ncclGetErrorString(int code) { return "stand-in NCCL"; }
const char *ncclGetLastError(Comm *comm) { return ""; }
int ncclCommCount(Comm *comm, int *count) { *count = comm->count; return 0; }
int ncclCommUserRank(Comm *comm, int *rank) { *rank = comm->rank; return 0; }
int ncclCommGetAsyncError(Comm *comm, int *error) { *error = 0; return 0; }

int ncclGetUniqueId(Id *id) {
  static int made;
  *id = (Id){};
  sprintf(id->text, "%d.%d", getpid(), made++);
  return 0;
}

int ncclCommInitRankConfig(Comm **comm, int count, Id id, int rank, void *config) {
  standin_log("nccl id=%s member=%d size=%d", id.text, rank, count);
  *comm = malloc(sizeof **comm);
  **comm = (Comm){count, rank};
  return 0;
}

int ncclCommInitRankScalable(Comm **comm, int count, int rank, int ids, Id *id, void *config) {
  return ncclCommInitRankConfig(comm, count, *id, rank, config);
}
