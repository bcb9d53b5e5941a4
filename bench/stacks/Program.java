import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** A thread pool, hot code that meets a null, garbage, a socket and a child process. */
public class Program {
  static long work(int seed, int rounds) {
    TreeMap<Integer, String> names = new TreeMap<>();
    long total = 0;
    for (int i = 0; i < rounds; i++) {
      names.put((i * 31 + seed) % 5003, Integer.toString(i));
      try {
        total += (i % 9001 == 9000 ? null : names.floorEntry(5003)).getValue().length();
      } catch (NullPointerException expected) {
        total++;
      }
    }
    return total;
  }

  static long throughSocket(long value) throws Exception {
    try (ServerSocketChannel server = ServerSocketChannel.open()) {
      server.bind(new InetSocketAddress("127.0.0.1", 0));
      try (SocketChannel client = SocketChannel.open(server.getLocalAddress())) {
        client.write(ByteBuffer.allocate(8).putLong(0, value));
      }
      return ByteBuffer.wrap(server.accept().socket().getInputStream().readAllBytes()).getLong();
    }
  }

  public static void main(String[] arguments) throws Exception {
    int rounds = 20_000 * Integer.parseInt(System.getenv("SIZE"));
    List<Callable<Long>> jobs = new ArrayList<>();
    for (int seed : new int[] {1, 2, 3, 4}) {
      jobs.add(() -> work(seed, rounds));
    }
    ExecutorService pool = Executors.newFixedThreadPool(4);
    for (Future<Long> result : pool.invokeAll(jobs)) {
      System.out.println(throughSocket(result.get()));
    }
    pool.shutdown();
    System.gc();
    System.out.println(new ProcessBuilder("true").start().waitFor());
  }
}
