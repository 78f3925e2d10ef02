namespace app {
template <class Function> void call_function(Function function) { function(); }

template <class Value> struct Box {
  Value *volatile pointer;
  void store(Value value) { *pointer = value; }
};
} // namespace app

int main(int argument_count, char **) {
  // INSERTION
  app::Box<int> box{new int};
  delete box.pointer;
  app::call_function([&] { box.store(argument_count); });
}
