//! Open MPI beside the SDK. No buffer lies on a GPU.

use rstore_tests::Cluster;

use crate::{Sdk, build};

const RANKS: &str = include_str!("../../../derivations/recipes/components/openmpi/ranks.c");

#[test]
#[ignore = "compiles Open MPI and its libraries"]
fn open_mpi_starts_two_ranks_under_mpirun_and_srun() {
    let sdk = Sdk::new();
    build(&sdk.site, "openmpi").ok();
    sdk.site.write("ranks.c", RANKS);
    sdk.site.write("ranks.hip", RANKS);
    sdk.sh(
        "rstore profile install -p $p rocm openmpi $options; eval \"$(rstore env -p $p)\"
         ln -s $ROCM_PATH sdk; mpicc ranks.c -o ranks; mpicxx ranks.hip -o with-hip; mpicc --version",
    )
    .ok()
    .says("clang version");

    let cluster = Cluster::start(&sdk.site, 2);
    let on_loopback = "export PRTE_MCA_if_include=lo OMPI_MCA_btl_tcp_if_include=lo FI_TCP_IFACE=lo
        export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm,tcp";
    let mpirun = "sdk/bin/mpirun -n 2 --host localhost:2 --bind-to none";
    for launch in [
        format!("{mpirun} ./with-hip"),
        format!(
            "OMPI_MCA_pml=cm OMPI_MCA_opal_common_ofi_provider_include='tcp;ofi_rxm' {mpirun} ./ranks"
        ),
        "srun --mpi=pmix -N 1 -n 2 ./ranks".into(),
    ] {
        let ran = cluster.sh(&format!("{on_loopback}\n{launch}")).ok();
        assert_eq!(ran.stdout, "size 2, sum 3, ROCm 1\n".repeat(2), "{launch}");
        ran.never_says("PMIx was unable");
    }
}
