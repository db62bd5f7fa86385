// The CPU's allocator of tensors. Each step frees and takes the same large blocks. malloc
// either returns their pages, which the kernel must then zero anew, or lets small blocks split
// them until the heap is half as large again. So large blocks have a heap of their own.
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>

namespace {

constexpr size_t large = 64 << 10, line = 64;

// Best fit, in addresses that cost no memory until they are first used. A block's size is in the line before it.
class Heap {
 public:
  Heap() : size_(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) {
    void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;  // as under ulimit -v; malloc then does it all
    madvise(start, size_, MADV_HUGEPAGE);
    free_[start_ = static_cast<char*>(start)] = size_;
  }

  bool holds(const void* block) const { return start_ && block >= start_ && block < start_ + size_; }

  // Returns null if nothing fits.
  void* take(size_t bytes) {
    if (bytes > size_) return nullptr;
    bytes = (bytes + 2 * line - 1) / line * line;
    std::lock_guard lock(mutex_);
    auto best = free_.end();
    for (auto gap = free_.begin(); gap != free_.end(); ++gap) {
      if (gap->second >= bytes && (best == free_.end() || gap->second < best->second)) best = gap;
    }
    if (best == free_.end()) return nullptr;
    auto [block, size] = *best;
    free_.erase(best);
    if (size > bytes) free_[block + bytes] = size - bytes;
    *reinterpret_cast<size_t*>(block) = bytes;
    return block + line;
  }

  void give_back(void* data) {
    char* block = static_cast<char*>(data) - line;
    std::lock_guard lock(mutex_);
    auto gap = free_.emplace(block, *reinterpret_cast<size_t*>(block)).first;
    join_next(gap);
    if (gap != free_.begin()) join_next(std::prev(gap));
  }

 private:
  using Gaps = std::map<char*, size_t>;

  void join_next(Gaps::iterator gap) {
    if (auto next = std::next(gap); next != free_.end() && gap->first + gap->second == next->first) {
      gap->second += next->second;
      free_.erase(next);
    }
  }

  char* start_ = nullptr;
  const size_t size_;
  Gaps free_;
  std::mutex mutex_;
};

Heap& heap = *new Heap;

void release(void* data) { heap.holds(data) ? heap.give_back(data) : c10::free_cpu(data); }

struct Allocator final : c10::Allocator {
  Allocator() { c10::SetCPUAllocator(this, /*priority=*/1); }

  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes >= large ? heap.take(bytes) : nullptr;
    if (!data) data = c10::alloc_cpu(bytes);
    return {data, data, release, c10::Device(c10::DeviceType::CPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} allocator;

}  // namespace
