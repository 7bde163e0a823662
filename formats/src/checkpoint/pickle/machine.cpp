#include <algorithm>
#include <array>

#include "checkpoint/pickle/pickle.h"
#include "checkpoint/pickle/value.h"

namespace needle::pickle {
namespace {

// Named as in Python's pickletools.
// clang-format off
enum class Op : std::uint8_t {
  mark = '(', empty_tuple = ')', stop = '.', pop = '0', pop_mark = '1', dup = '2',
  binbytes = 'B', short_binbytes = 'C', binfloat = 'G', binint = 'J', binint1 = 'K', binint2 = 'M',
  none = 'N', binpersid = 'Q', reduce = 'R', binunicode = 'X', empty_list = ']', append = 'a',
  build = 'b', global = 'c', appends = 'e', binget = 'h', inst = 'i', long_binget = 'j',
  binput = 'q', long_binput = 'r', setitem = 's', tuple = 't', setitems = 'u', empty_dict = '}',
  proto = 0x80, newobj = 0x81, tuple1 = 0x85, tuple2 = 0x86, tuple3 = 0x87, newtrue = 0x88,
  newfalse = 0x89, long1 = 0x8A, long4 = 0x8B, short_binunicode = 0x8C, binunicode8 = 0x8D,
  binbytes8 = 0x8E, empty_set = 0x8F, additems = 0x90, frozenset = 0x91, stack_global = 0x93,
  memoize = 0x94, frame = 0x95, bytearray8 = 0x96, next_buffer = 0x97, readonly_buffer = 0x98,
};
// clang-format on

class Machine {
 public:
  Machine(const Blob& file, Heap& heap, const StorageLookup& storages)
      : file_(file), reader_(file.bytes), heap_(heap), storages_(storages) {}

  Value& run() {
    for (;;) {
      const std::size_t offset = reader_.offset();
      const auto op = reader_.read<Op>("the rest of the pickle");
      try {
        if (op == Op::stop) return finish();
        heap_.charge(kStepCost);
        if (!push_literal(op) && !collect(op) && !move_values(op)) construct(op);
      } catch (const Error& error) {
        if (std::string_view(error.what()).starts_with("cut off at")) throw;
        fail("pickle, at byte {}: {}", offset, error.what());
      }
    }
  }

 private:
  static constexpr std::size_t kStepCost = 16;  // what a step may add to the stacks and lists

  // Each of these three returns false for an opcode that is not of its kind.
  bool push_literal(Op op) {
    // clang-format off
    switch (op) {
      case Op::none:             return push(None{});
      case Op::newtrue:          return push(true);
      case Op::newfalse:         return push(false);
      case Op::binint:           return push(std::int64_t{operand<std::int32_t>()});
      case Op::binint1:          return push(std::int64_t{operand<std::uint8_t>()});
      case Op::binint2:          return push(std::int64_t{operand<std::uint16_t>()});
      case Op::long1:            return push_long(counted<std::uint8_t>().bytes);
      case Op::long4:            return push_long(counted<std::uint32_t>().bytes);
      case Op::binfloat:         return push(std::bit_cast<double>(big_endian_operand()));
      case Op::short_binunicode: return push(Text{counted<std::uint8_t>()});
      case Op::binunicode:       return push(Text{counted<std::uint32_t>()});
      case Op::binunicode8:      return push(Text{counted<std::uint64_t>()});
      case Op::short_binbytes:   return push(counted<std::uint8_t>());
      case Op::binbytes:         return push(counted<std::uint32_t>());
      case Op::binbytes8:
      case Op::bytearray8:       return push(counted<std::uint64_t>());
      default:                   return false;
    }
    // clang-format on
  }

  bool collect(Op op) {
    // clang-format off
    switch (op) {
      case Op::empty_dict: return push(Dict{});
      case Op::empty_list:
      case Op::empty_set:
      case Op::empty_tuple: return push(List{});
      case Op::tuple1:      return push(pop(1));
      case Op::tuple2:      return push(pop(2));
      case Op::tuple3:      return push(pop(3));
      case Op::tuple:
      case Op::frozenset:   return push(pop_to_mark());
      case Op::append:      return extend(pop(1));
      case Op::appends:
      case Op::additems:    return extend(pop_to_mark());
      case Op::setitem:     return insert(pop(2));
      case Op::setitems:    return insert(pop_to_mark());
      default:              return false;
    }
    // clang-format on
  }

  bool move_values(Op op) {
    // clang-format off
    switch (op) {
      case Op::proto:           check_range("the protocol", operand<std::uint8_t>(), 2, 5); break;
      case Op::frame:           operand<std::uint64_t>(); break;
      case Op::readonly_buffer: break;
      case Op::mark:            marks_.push_back(stack_.size()); break;
      case Op::pop:             pop(1); break;
      case Op::pop_mark:        pop_to_mark(); break;
      case Op::dup:             stack_.push_back(&top()); break;
      case Op::memoize:         memoize(memo_.size()); break;
      case Op::binput:          memoize(operand<std::uint8_t>()); break;
      case Op::long_binput:     memoize(operand<std::uint32_t>()); break;
      case Op::binget:          recall(operand<std::uint8_t>()); break;
      case Op::long_binget:     recall(operand<std::uint32_t>()); break;
      default:                  return false;
    }
    // clang-format on
    return true;
  }

  void construct(Op op) {
    if (op == Op::global || op == Op::inst) {
      const std::string_view module = line();
      push(find_global(module, line()));
      if (op == Op::inst) fail("found the opcode INST; expected protocol 2 to 5");
    } else if (op == Op::stack_global) {
      const List names = pop(2);
      push(find_global(names[0]->as<Text>("a module").view(), names[1]->as<Text>("a name").view()));
    } else if (op == Op::reduce || op == Op::newobj) {
      const List parts = pop(2);
      stack_.push_back(
          call(heap_, parts[0]->as<Global>("a function"), parts[1]->as<List>("arguments")));
    } else if (op == Op::build) {
      Value& state = *pop(1)[0];
      set_state(heap_, top(), state);
    } else if (op == Op::binpersid) {
      push(find_storage(pop(1)[0]->as<List>("a storage's id")));
    } else if (op == Op::next_buffer) {
      fail("an array was saved out of band; expected a pickle that holds its own data");
    } else {
      fail("found the opcode 0x{:02x}; expected one that builds data", static_cast<int>(op));
    }
  }

  Value& finish() {
    // The number that starts PyTorch's first format, a series of pickles.
    if (text_of(file_.bytes).substr(0, 32).find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8") !=
        std::string_view::npos)
      fail("this is PyTorch's format from before 1.6; expected the zip that torch.save now writes");
    if (reader_.remaining() != 0)
      fail("{} bytes follow the end of the pickle; expected none", reader_.remaining());
    return top();
  }

  // ("storage", type, key, device, elements)
  Storage find_storage(const List& id) {
    if (!storages_ || id.size() < 3)
      fail("refers to data outside the pickle; expected that only within torch.save's zip");
    return {id[1]->as<Global>("a storage's type").type,
            storages_(id[2]->as<Text>("a storage's key").view())};
  }

  template <typename T>
  T operand() {
    return reader_.read<T>("an operand");
  }
  std::uint64_t big_endian_operand() { return __builtin_bswap64(operand<std::uint64_t>()); }

  template <typename Length>
  Blob counted() {
    return file_.share(reader_.take(operand<Length>(), "a string or an array"));
  }

  std::string_view line() {
    const std::string_view rest = text_of(file_.bytes).substr(reader_.offset());
    const std::size_t length = std::min(rest.find('\n'), rest.size());
    return text_of(reader_.take(length + 1, "a name")).substr(0, length);
  }

  template <typename T>
  bool push(T content) {
    stack_.push_back(heap_.make(std::move(content)));
    return true;
  }

  // Two's complement. One too long for 64 bits, such as a generator's state, becomes a float.
  bool push_long(ByteSpan bytes) {
    const bool negative = !bytes.empty() && bytes.back() >= 0x80;
    std::uint64_t whole = negative ? UINT64_MAX : 0;
    double rough = negative ? -1 : 0;
    for (std::size_t i = bytes.size(); i-- > 0;) {
      whole = whole << 8 | bytes[i];
      rough = rough * 256 + bytes[i];
    }
    return bytes.size() <= 8 ? push(static_cast<std::int64_t>(whole)) : push(rough);
  }

  void need(std::size_t count) const {
    const std::size_t available = stack_.size() - (marks_.empty() ? 0 : marks_.back());
    if (available < count) fail("the stack has {} values; expected {}", available, count);
  }

  Value& top() {
    need(1);
    return *stack_.back();
  }

  List pop(std::size_t count) {
    need(count);
    List popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  List pop_to_mark() {
    if (marks_.empty()) fail("the stack has no mark; expected one");
    List popped = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return popped;
  }

  bool extend(const List& items) {
    List& list = top().as<List>("a list");
    list.insert(list.end(), items.begin(), items.end());
    return true;
  }

  bool insert(const List& items) {
    Dict& dict = top().as<Dict>("a dict");
    if (items.size() % 2 != 0) fail("found a key without a value");
    for (std::size_t i = 0; i < items.size(); i += 2) dict.emplace_back(items[i], items[i + 1]);
    return true;
  }

  void memoize(std::size_t index) {
    check_range("a memo index", index, 0, Heap::kMaxValues);
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = &top();
  }

  void recall(std::size_t index) {
    if (index >= memo_.size() || memo_[index] == nullptr)
      fail("recalls value {}; expected one that was stored", index);
    stack_.push_back(memo_[index]);
  }

  const Blob& file_;
  ByteReader reader_;
  Heap& heap_;
  const StorageLookup& storages_;

  List stack_;
  std::vector<std::size_t> marks_;  // heights of the stack
  List memo_;
};

}  // namespace

std::string_view Value::type_name() const {
  constexpr std::array<std::string_view, std::variant_size_v<decltype(content)>> kNames{
      "None",   "a boolean", "an integer", "a float", "a string",  "bytes",
      "a list", "a dict",    "a name",     "a dtype", "a storage", "an array"};
  return kNames[content.index()];
}

Heap::Heap(std::size_t file_bytes) : allowance_(4 * file_bytes + (std::size_t{64} << 20)) {}

void Heap::charge(std::size_t bytes) {
  if (bytes > allowance_) fail("repeats its contents until they are many times the file's size");
  allowance_ -= bytes;
}

Value& load(const Blob& file, Heap& heap, const StorageLookup& storages) {
  return Machine(file, heap, storages).run();
}

}  // namespace needle::pickle
