"""Build a sparse assignment into a shared object, through the cache."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.device_job import DeviceOutput, DeviceResult
from polylift.driver.gpu.vendor_tools import GpuTools
from polylift.driver.jobs import device_job
from polylift.driver.linking import link
from polylift.driver.linking.libraries import gpu_runtime_object, runtime_object
from polylift.driver.linking.objects import whole_output
from polylift.driver.options import Settings
from polylift.driver.sparse.library import link_shared, support_libraries
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.driver.worker import device_compiler
from polylift.sparsifier.problem import Plan, Problem


class SparseBuild:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._problem, self._settings = problem, settings
        self._tools = tools = Toolchain.find(settings.march)
        gpu = GpuTools.find(settings.gpu).identity if settings.gpu else ""
        what = ("sparse", problem, settings, gpu)
        self._key = digest(*what, tools.identity, tools.processor, compiler_fingerprint())
        self.module_id = "m" + self._key

    def emit(self, output: DeviceOutput) -> bytes:
        return whole_output(self._tools, self._compile(output)[0], output)

    def _compile(self, output: DeviceOutput) -> tuple[DeviceResult, Plan]:
        job = device_job(self._tools, self._settings, self.module_id, output, {})
        with device_compiler(eager=False) as compiler:
            return compiler.compile_sparse(self._problem, replace(job, registers=False))

    def for_cpu(self) -> tuple[Path, Plan]:
        """It needs `support_libraries(plan.assembles)` loaded first."""
        tools = self._tools
        if not (entry := tools.cache.lookup(self._key)):
            with ThreadPoolExecutor(1) as pool, scratch_folder() as scratch:
                pool.submit(support_libraries, not self._problem.result.format.is_dense)
                result, plan = self._compile("obj")
                (code := scratch / "kernel.o").write_bytes(result.host_output)
                needed = map(str, support_libraries(plan.assembles))
                data = link_shared(tools, str(code), *needed)
            entry = tools.cache.store(self._key, data, Dependencies(), plan)
        return entry.path, entry.details

    def for_gpu(self) -> Plan:
        """Compiles it, which needs neither the runtime nor a device."""
        return self._gpu_object()[1]

    def _gpu_object(self) -> tuple[Path, Plan]:
        if not (entry := self._tools.cache.lookup(self._key)):
            result, plan = self._compile("obj")
            data = whole_output(self._tools, result, "obj")
            entry = self._tools.cache.store(self._key, data, Dependencies(), plan)
        return entry.path, entry.details

    def link_for_gpu(self) -> Path:
        tools, code = self._tools, str(self._gpu_object()[0])
        flags = ["-shared", "-Wl,-Bsymbolic,-z,defs", code]
        arguments = link.with_runtime(runtime_object(tools), flags, gpu_runtime_object(tools))
        return link.link_cached(tools, arguments, {code: "sparse kernel"}).path
