#include "dist/launch.h"

#include <absl/strings/str_split.h>

#include "dist/rendezvous.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

Launch launch_from(const std::string& text) {
  std::map<std::string, std::string> variables;
  for (const auto word : absl::StrSplit(text, ' ', absl::SkipEmpty()))
    variables.insert(absl::StrSplit(word, '='));
  return read_launch([&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables[name]) : std::nullopt;
  });
}

constexpr const char* kSlurmStep =
    "SLURM_STEP_NUM_TASKS=7 SLURM_PROCID=6 SLURM_LOCALID=0 SLURM_NODEID=3 SLURM_JOB_ID=9 "
    "SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=2(x3),1 SLURM_STEP_NODELIST=r[08-10,15]n[01-02],b7 ";

TEST(Launch, ASingleProcessUnderSlurmIsAlone) {
  for (const char* text :
       {"", "SLURM_NTASKS=4 SLURM_PROCID=0", "SLURM_LOCALID=0 SLURM_PROCID=0 SLURM_NNODES=1",
        "SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", "WORLD_SIZE=1 RANK=0"}) {
    EXPECT_EQ(launch_from(text).ranks, 1) << text;
  }
}

TEST(Launch, ReadsSlurmsCompressedLists) {
  const Launch launch = launch_from(kSlurmStep);
  EXPECT_EQ(describe(launch), "7 ranks by srun, 1 on this host");
  EXPECT_EQ(launch.master_host, "r08n01");
  EXPECT_THAT(launch.master_port, testing::AllOf(testing::Ge(20000), testing::Lt(30000)));
  EXPECT_NE(launch_from(std::string("SLURM_STEP_ID=1 ") + kSlurmStep).master_port,
            launch.master_port);
  EXPECT_EQ(launch_from(std::string("SLURM_NODEID=2 ") + kSlurmStep).local_ranks, 2);
}

TEST(Launch, TheInnerLauncherWins) {
  const std::string mpi =
      "OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_LOCAL_RANK=2 "
      "OMPI_COMM_WORLD_LOCAL_SIZE=3 ";
  EXPECT_EQ(describe(launch_from(mpi + kSlurmStep)), "3 ranks by mpirun");
  const Launch launch =
      launch_from(mpi + kSlurmStep +
                  "RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=5 "
                  "TORCHELASTIC_RUN_ID=none TORCHELASTIC_USE_AGENT_STORE=True");
  EXPECT_EQ(describe(launch), "2 ranks by torchrun");
  EXPECT_EQ(launch.rank, 1);
  EXPECT_TRUE(launch.has_torch_store);
}

TEST(Launch, MpichWinsOverTheStepThatStartedItsHelpers) {
  const std::string pmi = "PMI_SIZE=3 PMI_RANK=2 ";
  EXPECT_EQ(describe(launch_from(pmi + "MPI_LOCALNRANKS=3 MPI_LOCALRANKID=2 " + kSlurmStep)),
            "3 ranks by mpirun");
  EXPECT_EQ(launch_from(pmi + kSlurmStep).launcher, Launcher::kSrun);
}

TEST(Launch, LocalRanksThatAreNotGivenAreLeftToTheMeeting) {
  const std::string ranks = "WORLD_SIZE=4 RANK=3 MASTER_PORT=5 ";
  const Launch pod = launch_from(ranks + "MASTER_ADDR=localhost");
  EXPECT_FALSE(pod.knows_local_rank || pod.knows_local_ranks || pod.is_one_host());
  EXPECT_EQ(launch_from(ranks + "MASTER_ADDR=a LOCAL_RANK=1").local_rank, 1);
  const Launch local = launch_from(ranks + "MASTER_ADDR=127.0.0.1");
  EXPECT_TRUE(local.is_one_host());
  EXPECT_EQ(local.local_rank, 3);
}

TEST(Launch, AnIncompleteFamilyNamesWhatIsMissing) {
  for (const auto& [text, message] :
       {std::pair{"WORLD_SIZE=2", "WORLD_SIZE is set, but RANK is not"},
        {"RANK=0", "but WORLD_SIZE is not"},
        {"WORLD_SIZE=2 RANK=2", "RANK is \"2\""},
        {"WORLD_SIZE=two", "WORLD_SIZE is \"two\""},
        {"WORLD_SIZE=2 RANK=1 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", "MASTER_ADDR is not"},
        {"PMI_SIZE=4 PMI_RANK=2 MPI_LOCALNRANKS=2 MPI_LOCALRANKID=0", "-genv MASTER_ADDR"},
        {"PMI_SIZE=4 PMI_RANK=2 MASTER_ADDR=a", "MASTER_PORT"},
        {"OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_LOCAL_RANK=0 "
         "OMPI_COMM_WORLD_LOCAL_SIZE=2",
         "-x MASTER_ADDR"}}) {
    EXPECT_THAT([given = text] { launch_from(given); }, throws_with<OptionError>(message));
  }
}

TEST(Launch, ListsRanksAsRanges) {
  EXPECT_EQ(list_ranks({3}), "rank 3");
  EXPECT_EQ(list_ranks({1, 4, 5, 6, 9}), "ranks 1, 4-6, 9");
}

}  // namespace
}  // namespace hotrow
